// <slb-model>: a chain of moods, and the reactions that are all one sees of it.
define("model", ({ states, arms, reactions, colours, armColours, P: original, E, initial }) => {
  const KEPT = 60; // tracks, enough for the widest timeline
  let P, tracks, visits, hidden = false;
  let from, to, unedited; // the entry of P that the slider moves, and its row when it was chosen

  const labels = () => states.map((name, s) => named(name, colours[s]));
  const status = statusLine();
  const graph = picture(235, "The moods, joined by arrows as wide as the probabilities of moving");
  const timeline = picture(125, "The latest moods, above the reactions to each track");
  const shares = box("shares");
  const playlist = choice("Playlist", arms.map((name, a) => named(name, armColours[a])), draw);
  const run = runner(() => play(1), status);
  const hide = button("Hide moods", () => { hidden = !hidden; draw(); });
  const entries = table(3, (i, j) => button("", () => { select(i, j); draw(); }));
  const track = picture(44, "The range of the chosen entry of P, from 0 to 1");
  const along = () => scale(0, 1, 22, track.width() - 22);
  const knob = handle(track, { label: "The chosen entry of P", colour: "#66788a",
    low: 0, high: 1, step: 0.01, read: (x) => along().back(x), changed: edit });
  const chosen = el("span");
  const nudge = (words, by) => button(words, () => edit(clamp(P[from][to] + by, 0, 1)));

  function select(i, j) {
    [from, to, unedited] = [i, j, [...P[i]]];
  }

  function reset() {
    run.stop();
    [P, tracks, visits] = [structuredClone(original), [], [0, 0, 0]];
    select(0, 0);
  }

  // The other two entries share what is left, in whole hundredths. Their proportions are those of
  // the unedited row, or the rounding errors of a drag's many steps would add up.
  function edit(probability) {
    const [row, k, l] = [P[from], (to + 1) % 3, (to + 2) % 3];
    const left = Math.round(100 * (1 - probability));
    const part = Math.round(left * normalise([unedited[k], unedited[l]])[0]);
    [row[to], row[k], row[l]] = [(100 - left) / 100, part / 100, (left - part) / 100];
    visits = [0, 0, 0]; // they were another chain's
    draw();
  }

  function play(count) {
    for (let t = 0; t < count; t++) {
      const state = sample(tracks.length ? P[tracks.at(-1).state] : initial);
      const arm = playlist.chosen;
      tracks = [...tracks.slice(1 - KEPT), { state, arm, outcome: sample(E[state][arm]) }];
      visits[state] += 1;
    }
    draw();
  }

  function drawGraph(width) {
    const half = Math.min(90, width / 2 - 76); // leaves room for the loops
    const places = [[-half, 180], [half, 180], [0, 62]].map(([x, y]) => [width / 2 + x, y]);
    const toward = (p, angle, far) => [p[0] + far * Math.cos(angle), p[1] + far * Math.sin(angle)];
    const moves = table(3, (i, j) => {
      if (P[i][j] === 0) return [];
      const [tail, head, thickness] = [places[i], places[j], 0.5 + 6 * Math.sqrt(P[i][j])];
      if (i === j) {
        const out = [2.7, 0.44, -1.57][i];
        return arrow(toward(tail, out - 0.6, 32), toward(tail, out + 0.6, 33),
          colours[i], thickness, toward(tail, out, 88));
      }
      const angle = Math.atan2(head[1] - tail[1], head[0] - tail[0]);
      const middle = toward(times([0.5, 0.5], [tail, head]), angle - Math.PI / 2, 22);
      return arrow(toward(tail, angle - 0.35, 33), toward(head, angle + Math.PI + 0.35, 33),
        colours[i], thickness, middle);
    });
    return [moves, places.map((place, s) => {
      const lit = !hidden && tracks.at(-1)?.state === s;
      return [disc(place, 30, { fill: tint(colours[s], lit ? 1 : 0.12), stroke: colours[s] }),
        text(place, states[s], "middle", lit ? { style: "fill: black; font-weight: 700" } : {})];
    })];
  }

  function drawTimeline(width) {
    const room = Math.min(KEPT, Math.floor((width - 44) / 11));
    const [x, y] = [scale(0, room, 44, width), scale(0, 2, 110, 56)];
    return [text([38, 22], "mood", "end"), block(44, 8, width - 44, 28, { fill: "#8882" }),
      reactions.map((name, v) => [text([38, y(v)], name, "end"),
        line([[44, y(v)], [width, y(v)]], { stroke: "#8884" })]),
      tracks.slice(-room).map(({ state, arm, outcome }, t) => [
        block(x(t), 8, x(1) - x(0) - 1, 28, { fill: hidden ? "#8884" : colours[state] }),
        line([[x(t + 0.45), 36], [x(t + 0.45), y(outcome)]], { stroke: "#8883" }),
        disc([x(t + 0.45), y(outcome)], 4, { fill: armColours[arm], stroke: "#aaa8" })])];
  }

  function drawEditor() {
    table(3, (i, j) => set(fill(entries[i][j], fixed(P[i][j])), {
      "aria-label": `${states[i]} to ${states[j]}: ${fixed(P[i][j])}`,
      "aria-pressed": i === from && j === to }));
    fill(chosen, `${states[from]} to ${states[to]}: `, el("b", {}, fixed(P[from][to])));
    track.paint(() => line([[along()(0), 22], [along()(1), 22]],
      { stroke: "#8886", "stroke-width": 7, "stroke-linecap": "round" }));
    knob.place([along()(P[from][to]), 22], P[from][to]);
  }

  function draw() {
    const [total, limit, last] = [sum(visits), stationary(P), tracks.at(-1)];
    drawEditor();
    graph.paint(drawGraph);
    timeline.paint(drawTimeline);
    fill(hide, hidden ? "Show moods" : "Hide moods");
    const rows = [total && !hidden ? normalise(visits) : null, limit];
    fill(shares, matrix(`Share of the time, over ${counted(total, "track")}`,
      ["so far", "stationary"], labels(), (i, s) =>
        shaded(colours[s], rows[i]?.[s] ?? 0, rows[i] ? fixed(rows[i][s]) : "?")));
    fill(status, !last ? "No track has been played yet." : [
      `The ${hidden ? "" : states[last.state]} listener heard ${arms[last.arm]}, `,
      `and chose to ${reactions[last.outcome]} it.`],
    limit ? [] : " This chain has more than one stationary distribution.");
  }

  reset();
  return { draw, content: [
    instruction("Choose a playlist and play some tracks. Then choose an entry of P to change."),
    box("panels", graph, matrix("P, from the row's mood to the column's", labels(), labels(),
      (i, j) => el("td", { class: "entry" }, entries[i][j]))),
    box("buttons editor", chosen, nudge("−0.01", -0.01), nudge("+0.01", 0.01)), track,
    playlist,
    box("buttons", button("Step", () => play(1)), run, button("+1,000", () => play(1000)), hide,
      button("Reset", () => { reset(); draw(); })),
    timeline, shares, status] };
});
