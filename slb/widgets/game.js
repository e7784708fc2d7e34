// <slb-game>: plays the games that game.py dealt.
define("game", ({ id, states, arms, rivals, means, colours, games, P, initial }, host) => {
  const rounds = games[0].states.length;
  const paid = [...new Set(games.flatMap((game) => game.pays.flat()))].sort((a, b) => a - b);
  const [low, high] = [paid[0], paid.at(-1)];
  const players = ["You", ...rivals];
  const finished = []; // every player's score, in each game so far
  let game, pulls, repeated;

  // How often each game has been begun, in this browser if it allows storage.
  let begun = games.map(() => 0);
  function remember() {
    try {
      const stored = (localStorage.getItem(`slb-game-${id}`) ?? "").split(",");
      begun = begun.map((count, g) => Math.max(count, parseInt(stored[g]) || 0));
      localStorage.setItem(`slb-game-${id}`, begun.join(","));
      return true;
    } catch {
      return false;
    }
  }

  const show = (number) => String(Number(number.toPrecision(4)));
  const score = (played) => sum(played.map((arm, t) => game.pays[arm][t]));
  const isBest = (state, arm) => means[state][arm] === Math.max(...means[state]);
  const percent = (reward) => `${(100 * (reward - low)) / (high - low || 1)}%`;
  const coin = (reward) => el("i", { class: "coin", style: `--fill: ${percent(reward)}` });
  const labels = () => states.map((name, s) => named(name, colours[s]));
  const row = (kind, label, ...cells) => el("div",
    { class: `strip ${kind}`, role: "img", "aria-label": label, style: `--rounds: ${rounds}` },
    cells);

  // One row for each arm and one column for each round, with a coin where the arm was pulled.
  function strip(played, revealed, now) {
    const cell = (arm, t) => el("div",
      { class: t === now ? "now" : "",
        style: revealed ? `background: ${colours[game.states[t]]}55` : "" },
      played[t] === arm ? coin(game.pays[arm][t]) : []);
    const label = played.map((arm, t) => `${arms[arm]} paid ${show(game.pays[arm][t])}`);
    return row("", label.join(", ") || "No pulls",
      arms.map((name, arm) => [el("span", {}, name), range(rounds).map((t) => cell(arm, t))]));
  }

  const stateStrip = () => row("states", game.states.map((s) => states[s]).join(", "),
    el("span", {}, "state"),
    game.states.map((s) => el("div", { style: `background: ${colours[s]}` })));

  function lane(played, player) {
    const best = played.filter((arm, t) => isBest(game.states[t], arm)).length;
    const mean = show(sum(finished.map((scores) => scores[player])) / finished.length);
    const record = finished.length > 1 ? `; mean score ${mean} in ${finished.length} games` : "";
    return el("section", {},
      el("header", {}, el("b", {}, players[player]),
        el("small", {}, `best arm in ${best} of ${rounds} rounds${record}`),
        el("b", { class: "total" }, show(score(played)))),
      strip(played, true));
  }

  // The reader's own pulls, with what the filter would have believed before each of them.
  function replay() {
    const { before } = forward(initial, P, pulls.map((arm, t) => game.likelihoods[arm][t]));
    const advice = before.map((belief) => greedy(belief, means));
    const agreed = pulls.filter((arm, t) => arm === advice[t]).length;
    const slider = el("input", { type: "range", min: 1, max: rounds, value: 1 });
    const [view, words] = [el("div"), el("p", { "aria-live": "polite" })];
    const bands = (belief) => belief.map((share, s) =>
      el("i", { style: `height: ${100 * share}%; background: ${colours[s]}` }));
    function turn(by) {
      slider.valueAsNumber += by;
      const now = slider.valueAsNumber - 1;
      fill(view, strip(pulls.slice(0, now + 1), false, now),
        row("beliefs", "The belief before each pull", el("span", {}, "belief"),
          range(rounds).map((t) => el("div", {}, t <= now ? bands(before[t]) : []))));
      fill(words, `Before round ${now + 1} the belief was `,
        before[now].map((b, s) => `${fixed(b)} ${states[s]}`).join(", "),
        ". It would have pulled ", el("b", {}, arms[advice[now]]), ". You pulled ",
        el("b", {}, arms[pulls[now]]), `, which paid ${show(game.pays[pulls[now]][now])}. `,
        `The state was ${states[game.states[now]]}.`);
    }
    set(slider, { "aria-label": "Round of the replay" }).oninput = () => turn(0);
    turn(0);
    return el("section", { class: "replay" },
      el("header", {}, el("b", {}, "Your pulls, through the filter"),
        el("small", {}, `you pulled as it would in ${agreed} of ${rounds} rounds`)),
      view, box("buttons", button("Back", () => turn(-1)), slider, button("Next", () => turn(1))),
      words);
  }

  function verdict([mine, ...theirs]) {
    if (!theirs.length) return "Here are the states that you could not see.";
    const signs = theirs.map((other) => Math.sign(show(mine) - show(other)));
    const [beaten, tied] = [1, 0].map((sign) => signs.filter((other) => other === sign).length);
    return `You beat ${beaten} of ${counted(theirs.length, "rival")}`
      + (tied ? ` and tied with ${tied}.` : ".");
  }

  const [progress, total] = [el("b"), el("b", { class: "total" })];
  const [status, board] = [statusLine(), box("board")];
  const buttons = arms.map((name, arm) => button(name, () => pull(arm)));
  const again = button("Play again", () => { clear(); buttons[0].focus(); });

  function draw(...news) {
    const over = pulls.length === rounds;
    fill(progress, over ? "The game is over" : `Round ${pulls.length + 1} of ${rounds}`,
      repeated ? " (a repeat)" : []);
    fill(total, `Score ${show(score(pulls))}`);
    fill(status, news);
    buttons.forEach((control) => enable(control, !over));
    fill(board, over
      ? [box("key", labels()), stateStrip(), [pulls, ...game.rivals].map(lane), replay(),
        box("buttons arms", again)]
      : strip(pulls, false, pulls.length));
  }

  // Dealt at the first pull, so that a mere visit uses up no game and two tabs get different ones.
  function deal() {
    remember();
    const fewest = Math.min(...begun);
    const number = sample(begun.map((count) => Number(count === fewest)));
    [game, repeated] = [games[number], fewest > 0];
    begun[number] += 1;
    remember();
  }

  function pull(arm) {
    if (!pulls.length) deal();
    const reward = game.pays[arm][pulls.length];
    const news = [coin(reward), el("span", {}, `${arms[arm]} paid `, el("b", {}, show(reward)))];
    pulls.push(arm);
    if (pulls.length === rounds) {
      finished.push([pulls, ...game.rivals].map(score));
      news.push(el("b", {}, verdict(finished.at(-1))));
    }
    draw(news);
  }

  function clear() {
    const stored = remember();
    [pulls, repeated] = [[], Math.min(...begun) > 0];
    draw(repeated ? `You have played all ${games.length} games: they now repeat.`
      : ["Press a button to choose.", stored ? [] : " After a reload, a game may repeat."]);
  }

  const largest = Math.max(1e-5, ...means.flat().map(Math.abs));
  const digits = Math.max(2, 1 - Math.floor(Math.log10(largest))); // click rates need more
  const rewards = matrix("Mean reward of each choice, by hidden state", labels(), arms,
    (s, arm) => el("td",
      isBest(s, arm) ? { class: "best", style: `background: ${colours[s]}44` } : {},
      means[s][arm].toFixed(digits)));
  const key = box("key", "reward", (paid.length > 5 ? [low, high] : paid)
    .map((reward) => el("span", {}, coin(reward), show(reward))));

  // JupyterLab's Run All selects the last cell and scrolls to it, before the game is made.
  if (host.closest(".jp-Notebook")?.querySelector(".jp-Cell.jp-mod-active:last-child")) {
    requestAnimationFrame(() => host.scrollIntoView({ block: "center" }));
  }

  clear();
  return { content: [el("header", {}, progress, total), box("buttons arms", buttons),
    box("news", status, key), board, box("means", rewards)] };
});
