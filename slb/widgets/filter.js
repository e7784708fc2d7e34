// <slb-filter>: each reaction corrects the belief, and then the chain's move predicts it.
define("filter", ({ states, arms, reactions, colours, armColours, P, E, means, initial }) => {
  const [CORRECTION, PREDICTION] = ["currentColor", "#CC3399"];
  let tracks = []; // an arm and an outcome for each track

  const status = statusLine();
  const triangle = picture(295, "The belief on the triangle, which is shaded by the greedy arm");
  const numbers = box("numbers");
  const playlist = choice("Playlist", arms.map((name, a) => named(name, armColours[a])), draw);
  const undo = button("Undo", () => { tracks.pop(); draw(); });
  const reset = button("Reset", () => { tracks = []; draw(); });
  const react = reactions.map((name, outcome) =>
    button(name, () => { tracks.push({ arm: playlist.chosen, outcome }); draw(true); }));

  // Where an arm is greedy: the triangle, less the part in which each other arm expects more.
  function region(arm) {
    let corners = table(3, (i, j) => Number(i === j));
    for (const other of arms.keys()) {
      const lead = (belief) => dot(belief, means.map((row) => row[arm] - row[other]));
      corners = corners.flatMap((from, k, all) => {
        const to = all[(k + 1) % all.length];
        const share = lead(from) / (lead(from) - lead(to));
        const crossing = share > 0 && share < 1 ? [times([1 - share, share], [from, to])] : [];
        return lead(from) >= 0 ? [from, ...crossing] : crossing;
      });
    }
    return corners;
  }

  // Outside the triangle, where the belief cannot cover it, if the region meets a sloping side.
  function regionLabel(name, outline, place) {
    const mean = (beliefs) => times(normalise(beliefs.map(() => 1)), beliefs);
    const hasRoom = (side) => side.length > 1 && mean(side)[2] > 0.2; // a phone has none lower
    const [right, left] = [0, 1].map((s) => outline.filter((belief) => belief[s] === 0));
    const style = { "font-style": "italic" };
    if (hasRoom(left)) return text(place(mean(left)), name, "end", { dx: -14, ...style });
    if (hasRoom(right)) return text(place(mean(right)), name, "start", { dx: 14, ...style });
    return text(place(mean(outline)), name, "middle", style);
  }

  function drawTriangle(width, { before, filtered }, moving) {
    const half = Math.min(width / 2 - 16, 145);
    const corners = [[-half, 272], [half, 272], [0, 272 - Math.sqrt(3) * half]]
      .map(([x, y]) => [width / 2 + x, y]);
    const place = (belief) => times(belief, corners);
    const path = before.flatMap((b, t) => (filtered[t] ? [b, filtered[t]] : [b])).map(place);
    const [b, f, next] = path.slice(-3);
    const marker = disc([0, 0], 7, { fill: "#8884", stroke: "currentColor", "stroke-width": 2,
      style: `translate: ${path.at(-1).join("px ")}px` });
    if (moving && !stillness.matches) {
      const stops = [b, f, f, next].map(([x, y]) => ({ translate: `${x}px ${y}px` }));
      marker.animate(stops.map((stop) => ({ ...stop, easing: "ease-in-out" })), 1100);
    }
    const regions = arms.map((name, arm) => {
      const outline = region(arm);
      if (!outline.length) return [];
      return [svg("polygon", { points: outline.map(place).join(" "),
        fill: tint(armColours[arm], 0.3), stroke: "#8888" }), regionLabel(name, outline, place)];
    });
    return [regions, corners.map(([x, y], s) => text([x, y + (s < 2 ? 16 : -16)], states[s])),
      line(path, { stroke: "#888a" }), before.map((old) => disc(place(old), 2, { fill: "#888" })),
      marker, f ? [arrow(b, f, CORRECTION, 1.5), arrow(f, next, PREDICTION, 3)] : []];
  }

  function draw(moving = false) {
    const likelihoods = tracks.map(({ arm, outcome }) => E.map((row) => row[arm][outcome]));
    const beliefs = forward(initial, P, likelihoods);
    const [last, now] = [tracks.at(-1), beliefs.before.at(-1)];
    const rows = last
      ? [beliefs.before.at(-2), likelihoods.at(-1), beliefs.filtered.at(-1), now] : [now];
    triangle.paint((width) => drawTriangle(width, beliefs, moving));
    fill(numbers, matrix(last ? `Track ${tracks.length}` : "Before the first track",
      ["belief b", `probability of ${last ? reactions[last.outcome] : "reaction"}`,
        named("correct: f", CORRECTION), named("predict: fP", PREDICTION)],
      states.map((name, s) => named(name, colours[s])),
      (i, s) => shaded(i === 1 ? "#888" : colours[s], rows[i]?.[s] ?? 0,
        rows[i] ? fixed(rows[i][s]) : "?")));
    [undo, reset].forEach((control) => enable(control, Boolean(last)));
    fill(status, last ? `A ${reactions[last.outcome]} on ${arms[last.arm]}. ` : [],
      `The belief is ${now.map((b, s) => `${fixed(b)} ${states[s]}`).join(", ")}, `,
      "so the greedy arm is ", el("b", {}, arms[greedy(now, means)]), ".");
  }

  return { draw, content: [instruction("Choose a playlist, and then the listener's reaction."),
    playlist, box("buttons arms", react),
    box("panels", triangle, el("div", {}, numbers, box("buttons", undo, reset))), status] };
});
