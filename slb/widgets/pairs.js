// <slb-pairs>: Algorithm 1 on one arm. Count pairs of reactions, and unmix them.
define("pairs", ({ states, arms, reactions, P, E, initial }) => {
  const [COUNTED, UNMIXED, NEGATIVE] = ["#AA4499", "#4477AA", "#D55E00"];
  const probabilities = E.map((row) => row[1]); // of the second playlist, piano
  let counts, state, last;

  const status = statusLine();
  const panels = box("panels");

  function reset() {
    [counts, state, last] = [table(3, () => 0), sample(initial), null];
  }

  function listen() {
    const outcome = sample(probabilities[state]);
    state = sample(P[state]);
    return outcome;
  }

  function add(pairs) {
    for (let n = 0; n < pairs; n++) {
      last = [listen(), listen()];
      counts[last[0]][last[1]] += 1;
    }
    draw();
  }

  function draw() {
    const total = sum(counts.flat());
    const D = table(3, (i, j) => counts[i][j] / (total || 1));
    const { W, estimate } = unmix(transpose(probabilities), D);
    // `full` is the entry that gets the deepest shade.
    const heat = (A, full, known) => (i, j) => (known
      ? shaded(A[i][j] < 0 ? NEGATIVE : UNMIXED, Math.abs(A[i][j]) / full, fixed(A[i][j], 3))
      : shaded(UNMIXED, 0, "?"));
    const tally = (i, j) => shaded(COUNTED, D[i][j] / (Math.max(...D.flat()) || 1),
      el("div", {}, total ? fixed(D[i][j], 3) : "?"),
      el("small", {}, counted(counts[i][j], "pair")));
    fill(panels,
      matrix("1. Count: D̂, first reaction by second", reactions, reactions, tally),
      matrix("2. Unmix: Ŵ = O⁺ D̂ (O⁺)ᵀ", states, states, heat(W, 0.4, total)),
      matrix("3. Drop negatives, rescale rows: P̂", states, states, heat(estimate, 1, total)),
      matrix("The true P", states, states, heat(P, 1, true)));
    const error = Math.hypot(...table(3, (i, j) => estimate[i][j] - P[i][j]).flat());
    fill(status, !total ? "No pairs yet." : [
      `After ${counted(total, "pair")}, the error ‖P̂ − P‖ is `, el("b", {}, fixed(error, 3)),
      `. The last pair was ${reactions[last[0]]}, then ${reactions[last[1]]}.`]);
  }

  reset();
  return { draw, content: [
    instruction(`Play ${arms[1]} tracks two at a time, and count the pairs of reactions.`),
    box("buttons",
      [1, 100, 10000].map((n) => button(`Add ${n.toLocaleString("en")}`, () => add(n))),
      button("Reset", () => { reset(); draw(); })),
    status, panels] };
});
