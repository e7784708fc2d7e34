// <slb-signatures>: O turns the unit circle into an ellipse, whose short half-axis is σ_min.
define("signatures", ({ states, arms, colours, E }) => {
  const [SIZE, SHORT] = [320, "#D55E00"];
  const original = [E[0][0][2], E[1][0][2]]; // of folk, by the first two moods
  let saves = [...original];

  const status = statusLine();
  const image = picture(SIZE, "The two columns of O, on the ellipse that O makes of the circle");
  const circle = picture(150, "The unit circle, and the direction in it that O shrinks most");
  const numbers = box("numbers");
  const unit = () => Math.min(108, image.width() / 3); // in pixels
  const knobs = saves.map((_, s) => handle(image, {
    label: `Probability that a ${states[s]} listener saves`, colour: colours[s],
    low: 0, high: 1, step: 0.01,
    // The nearest point of the line on which the two probabilities sum to 1.
    read: (x, y) => (1 + (SIZE / 2 - y) / unit() - (x - image.width() / 2) / unit()) / 2,
    changed: (probability) => { saves[s] = probability; draw(); },
  }));

  // The circle's image under a matrix, with the images of its two axes and of `weakest`.
  function figure(A, weakest, place) {
    const at = (vector) => place(A.map((row) => dot(row, vector)));
    const ring = range(121).map((k) => at([Math.cos, Math.sin].map((f) => f((k * Math.PI) / 60))));
    return [line(ring, { stroke: "currentColor", "stroke-width": 1.5, style: "fill: #8882" }),
      arrow(at([0, 0]), at([1, 0]), colours[0], 2.5),
      arrow(at([0, 0]), at([0, 1]), colours[1], 2.5),
      line([at([0, 0]), at(weakest)], { stroke: SHORT, "stroke-width": 4 })];
  }

  function draw() {
    const O = [saves.map((probability) => 1 - probability), saves];
    const { sigma } = diagnose(O);
    const [long, short] = svd(O);
    // Either end of the short axis would do. The one far from the track keeps its label clear of
    // the knobs. A flat ellipse's short axis has no direction, so take it from the long axis.
    const across = [long.image[1] / long.sigma, -long.image[0] / long.sigma];
    const outward = sum(across) > 0 ? across.map((x) => -x) : across;
    const weakest = short.direction.map((x) => (dot(short.image, outward) < 0 ? -x : x));
    image.paint((width) => {
      const place = ([x, y]) => [width / 2 + unit() * x, SIZE / 2 - unit() * y];
      const rule = (from, to, style) => line([place(from), place(to)], style);
      const [x, y] = place(outward.map((part) => (sigma + 0.2) * part));
      knobs.forEach((knob, s) => knob.place(place([O[0][s], O[1][s]]), saves[s]));
      return [rule([-1.45, 0], [1.45, 0], { stroke: "#8887" }),
        rule([0, -1.45], [0, 1.35], { stroke: "#8887" }),
        rule([1, 0], [0, 1], { stroke: "#8885", "stroke-width": 7, "stroke-linecap": "round" }),
        text(place([-0.14, 1.36]), "saved", "end"),
        text(place([1.5, -0.36]), "not saved", "end"),
        text(place([1.08, -0.17]), "1"), text(place([-0.17, 1.09]), "1"),
        figure(O, weakest, place),
        text([x, y], ["σ", svg("tspan", { dy: 3 }, "min")])];
    });
    circle.paint((width) => {
      const place = ([x, y]) => [width / 2 + 52 * x, 74 - 52 * y];
      return [figure([[1, 0], [0, 1]], weakest, place), text(place([1.1, 0]), states[0], "start"),
        text(place([0, 1.22]), states[1]), text(place([0, -1.28]), "the unit circle, before O")];
    });
    fill(numbers,
      matrix(`O, for ${arms[0]}`, ["not saved", "saved"],
        saves.map((_, s) => named(states[s], colours[s])),
        (v, s) => shaded(colours[s], O[v][s], fixed(O[v][s]))),
      box("readings", reading(sigmaMin(), fixed(sigma, 3)),
        reading("noise is magnified, at worst", `× ${rounded(1 / sigma)}`)));
    fill(status, sigma
      ? `An error of 0.01 in the frequencies moves the shares by at most ${rounded(0.01 / sigma)}.`
      : "The ellipse is flat: O has rank 1, and no amount of data can tell the moods apart.");
  }

  return { draw, content: [
    instruction("Drag the two moods' signatures along the grey track."),
    box("panels", image, el("div", {}, numbers, circle)),
    box("buttons", button("Reset", () => { saves = [...original]; draw(); })), status] };
});
