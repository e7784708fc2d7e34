// <slb-em>: Baum–Welch, from the reader's starting means to a local maximum of the likelihood.
define("em", ({ colours, rewards, spread }) => {
  const [NAMES, END, TOLERANCE] = [["A", "B", "C"], 8, 0.001];
  const y = scale(0, END, 222, 22);
  let start; // the means
  const maxima = new Set(); // the log-likelihoods at which runs have stopped
  let model, round, history; // `history` has this run's log-likelihood at each round

  const status = statusLine();
  const log = picture(292, "The log's rewards, each state's mean, and the smoothed beliefs");
  const progress = picture(150, "The log-likelihood by round, and where earlier runs stopped");
  const numbers = box("numbers");
  const run = runner(advance, status);
  const step = button("Step", advance);
  const back = button("Back to start", () => { restart(); draw(); });
  const knobs = NAMES.map((name, s) => handle(log, {
    label: `Starting mean of ${name}`, colour: colours[s], low: 0, high: END, step: 0.1,
    read: (_, pixel) => y.back(pixel),
    changed: (mean) => { start[s] = mean; restart(); draw(); },
  }));
  const converged = () => history.at(-1) - history.at(-2) < TOLERANCE;

  function adopt(next) {
    [model, round] = [next, baumWelch(next, rewards, spread)];
    history.push(round.logLikelihood);
  }

  function restart() {
    run.stop();
    history = [];
    adopt({ means: [...start], P: table(3, (i, j) => (i === j ? 0.8 : 0.1)) });
  }

  function reset() {
    start = [3, 4, 5];
    maxima.clear();
    restart();
  }

  function advance() {
    adopt(round.next);
    if (converged()) {
      run.stop();
      maxima.add(Number(round.logLikelihood.toFixed(1)));
    }
    draw();
  }

  function drawLog(width) {
    const [right, started] = [width - 108, history.length > 1];
    const x = scale(0, rewards.length, 16, right);
    // Each knob has a lane of its own, so that equal means do not hide one another.
    const lane = (s) => right + 24 + 34 * s;
    knobs.forEach((knob, s) => knob.place([lane(s), y(start[s])], start[s]));
    return [text([0, 6], "minutes, track by track", "start"), text([lane(1), 6], "starting means"),
      [0, 2, 4, 6, 8].map((minutes) => text([0, y(minutes)], String(minutes), "start")),
      model.means.map((mean, s) => [
        line([[lane(s), y(0)], [lane(s), y(END)]], { stroke: "#8884", "stroke-width": 4 }),
        text([lane(s), 242], NAMES[s]),
        line([[x(0), y(mean)], [right, y(mean)]], { stroke: colours[s], "stroke-width": 2.5 }),
        line([[right, y(mean)], [lane(s), y(start[s])]],
          { stroke: colours[s], "stroke-dasharray": "3 3" })]),
      round.smoothed.map((belief, t) => [
        disc([x(t + 0.5), y(rewards[t])], 2.5,
          { fill: started ? colours[argmax(belief)] : "#888", stroke: "#8888" }),
        belief.map((share, s) => block(x(t), 232 + 40 * sum(belief.slice(0, s)), x(1) - x(0),
          40 * share, { fill: colours[s], "shape-rendering": "crispEdges" }))]),
      text([16, 283], "smoothed beliefs", "start")];
  }

  function drawProgress(width) {
    const all = [...history, ...maxima];
    // The first rounds can lie so far down that they would flatten the rest, so they are cut off.
    const low = Math.max(Math.min(...all), Math.min(round.logLikelihood, ...maxima) - 50);
    const high = Math.max(...all, low + 10);
    const rounds = Math.max(10, history.length - 1);
    const [x, up] = [scale(0, rounds, 42, width - 48), scale(low, high, 122, 28)];
    const points = history.map((value, k) => [x(k), up(value)]);
    // Of two maxima that nearly coincide, only the higher has room for a label.
    const crowded = (maximum) =>
      [...maxima].some((other) => other > maximum && up(maximum) - up(other) < 12);
    return [text([0, 8], "log-likelihood", "start", { "font-weight": 600 }),
      line([[x(0), 22], [x(0), 128], [x(rounds), 128]], { stroke: "#888" }),
      [low, high].map((value) => text([36, up(value)], fixed(value, 0), "end")),
      text([x(0), 140], "0"), text([x(rounds / 2), 140], "round"),
      text([x(rounds), 140], String(rounds)),
      [...maxima].map((maximum) => [
        line([[x(0), up(maximum)], [x(rounds), up(maximum)]],
          { stroke: "#888", "stroke-dasharray": "4 3" }),
        crowded(maximum) ? [] : text([width, up(maximum)], fixed(maximum, 1), "end")]),
      svg("svg", { height: 128 }, line(points, { stroke: "currentColor", "stroke-width": 2 })),
      disc(points.at(-1), 4, { fill: "currentColor" })];
  }

  function draw() {
    log.paint(drawLog);
    progress.paint(drawProgress);
    [step, run].forEach((control) => enable(control, !converged()));
    const rows = [model.means, model.P.map((row, s) => row[s])];
    fill(numbers, matrix("The model so far", ["mean", "probability of staying"],
      NAMES.map((name, s) => named(name, colours[s])),
      (i, s) => shaded(colours[s], 0.3, fixed(rows[i][s]))));
    fill(status, `Round ${history.length - 1}: the log-likelihood is `,
      el("b", {}, fixed(round.logLikelihood, 1)), ".", !converged() ? []
        : ` It has stopped rising. Your best run reached ${fixed(Math.max(...maxima), 1)}.`);
  }

  reset();
  return { draw, content: [instruction("Drag the three starting means, and then run Baum–Welch."),
    log, box("buttons", step, run, back, button("Reset", () => { reset(); draw(); })),
    box("panels", progress, numbers), status] };
});
