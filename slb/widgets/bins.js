// <slb-bins>: the splits decide the size of each bin's vote, which is its column of O⁺.
define("bins", ({ states, colours, centres, spreads }) => {
  const [END, GAP, STEP] = [7, 0.1, 0.05]; // minutes
  const [MOST, LEFT] = [6, 8]; // splits, pixels
  let best; // the least κ so far, for each number of bins
  let places; // of the knobs, which may pass one another
  let knobs = [], touched;

  const status = statusLine();
  const curves = picture(205, "The density of listening time in each mood, cut by the splits");
  const votes = picture(205, "Each bin's vote for each mood");
  const readings = box("readings");
  const axis = () => scale(0, END, LEFT, curves.width() - LEFT);
  const splits = () => [...places].sort((a, b) => a - b);
  const edges = () => [0, ...splits(), END];

  const add = button("Add a split", () => { // in the middle of the most probable bin
    const bin = argmax(binned(splits(), centres, spreads).map(sum));
    addSplit((edges()[bin] + edges()[bin + 1]) / 2);
  });
  const remove = button("Remove a split", () => {
    places.splice(touched, 1);
    makeKnobs();
  });
  curves.firstChild.style.cursor = "crosshair";
  curves.firstChild.onclick = (event) =>
    addSplit(axis().back(event.clientX - curves.getBoundingClientRect().left));

  function reset() {
    [places, best] = [[1, 2], {}];
    makeKnobs();
  }

  function addSplit(place) {
    if (places.length === MOST) return;
    places.push(clamp(Math.round(place / STEP) * STEP, GAP, END - GAP));
    makeKnobs();
  }

  function makeKnobs() {
    knobs.forEach((knob) => knob.remove());
    knobs = places.map((_, k) => handle(curves, {
      label: `Split ${k + 1}`, colour: "#66788a", low: GAP, high: END - GAP, step: STEP,
      read: (x) => axis().back(x),
      changed: (place) => { places[k] = place; touched = k; draw(); },
    }));
    touched = places.length - 1;
    draw();
  }

  const cuts = (x, top, bottom) => places.map((split) =>
    line([[x(split), top], [x(split), bottom]], { stroke: "#888", "stroke-dasharray": "4 3" }));

  function drawCurves() {
    const [x, y] = [axis(), scale(0, 0.7, 170, 58)];
    knobs.forEach((knob, k) => knob.place([x(places[k]), 22], places[k]));
    return [centres.map((centre, s) => {
      const height = (minutes) => y(density(minutes, centre, spreads[s]));
      const curve = range(141).map((k) => [x((k * END) / 140), height((k * END) / 140)]);
      return [line([[x(0), y(0)], ...curve, [x(END), y(0)]],
        { stroke: colours[s], "stroke-width": 2, style: `fill: ${tint(colours[s], 0.2)}` }),
      text([x(centre), height(centre) - 10], states[s])];
    }), cuts(x, 22, 170), line([[x(0), y(0)], [x(END), y(0)]], { stroke: "#888" }),
    range(END + 1).map((minutes) => text([x(minutes), 181], String(minutes))),
    text([x(END / 2), 196], "minutes of listening")];
  }

  // A row of bars for each mood, under the bins. The largest vote fills its half of a row.
  function drawVotes(inverse) {
    const [x, ends] = [axis(), edges().map(axis())];
    if (!inverse) return text([x(END / 2), 100], "No votes can undo this mixture.");
    const largest = Math.max(...inverse.flat().map(Math.abs));
    return [text([x(0), 12], "Each bin's vote: its column of O⁺", "start", { "font-weight": 600 }),
      cuts(x, 26, 205), inverse.map((row, s) => row.map((vote, bin) => {
        const [zero, size] = [56 + 60 * s, (27 * Math.abs(vote)) / largest];
        const [width, up] = [ends[bin + 1] - ends[bin], vote > 0];
        const words = Math.abs(vote) < 10 ? fixed(vote) : rounded(vote);
        return [block(ends[bin], up ? zero - size : zero, width, size + 1, { fill: colours[s] }),
          width < 7 * words.length ? []
            : text([ends[bin] + width / 2, zero + (up ? 10 : -9)], words)];
      }))];
  }

  function draw() {
    const { rank, sigma, kappa, inverse } = diagnose(binned(splits(), centres, spreads));
    const bins = places.length + 1;
    best[bins] = Math.min(kappa, best[bins] ?? Infinity);
    curves.paint(drawCurves);
    votes.paint(() => drawVotes(inverse));
    enable(add, places.length < MOST);
    enable(remove, places.length > 1);
    fill(readings, reading("κ, smaller is better", rounded(kappa)),
      reading(sigmaMin(), fixed(sigma, 3)),
      reading(`your best κ, ${bins} bins`, rounded(best[bins])));
    fill(status, inverse
      ? `With splits at ${splits().map((split) => fixed(split)).join(", ")}, κ is ${rounded(kappa)}.`
      : `The rank is too low: O has rank ${rank}, so these bins cannot tell 3 moods apart.`);
  }

  reset();
  return { draw, content: [
    instruction("Drag the splits, or click the curves to add one. How small can you make κ?"),
    readings, curves, votes, box("buttons", add, remove, button("Reset", reset)), status] };
});
