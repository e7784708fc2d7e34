// The book's arithmetic, on plain arrays. A matrix is an array of rows.
const range = (count) => [...Array(count).keys()];
const sum = (values) => values.reduce((a, b) => a + b, 0);
const dot = (u, v) => sum(u.map((x, i) => x * v[i]));
const argmax = (values) => values.indexOf(Math.max(...values));
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);
const table = (size, entry) => range(size).map((i) => range(size).map((j) => entry(i, j)));
const transpose = (A) => A[0].map((_, j) => A.map((row) => row[j]));
const times = (vector, A) => transpose(A).map((column) => dot(vector, column));
const product = (A, B) => A.map((row) => times(row, B));

// Weights that are all zero become uniform.
function normalise(weights) {
  const total = sum(weights);
  return weights.map((weight) => (total > 0 ? weight / total : 1 / weights.length));
}

// An index, drawn with probability proportional to its weight.
function sample(weights) {
  let left = Math.random() * sum(weights);
  return weights.findIndex((weight, i) => (left -= weight) < 0 || i === weights.length - 1);
}

// The filter's two steps, and the arm that a belief expects most from.
const correct = (belief, likelihood) => normalise(belief.map((b, s) => b * likelihood[s]));
const predict = (filtered, P) => times(filtered, P);
const greedy = (belief, means) => argmax(times(belief, means));

// The beliefs before and after each step of a log, and the log-likelihood.
function forward(initial, P, likelihoods) {
  const [before, filtered] = [[initial], []];
  likelihoods.forEach((likelihood, t) => {
    filtered.push(correct(before[t], likelihood));
    before.push(predict(filtered[t], P));
  });
  const normalisers = likelihoods.map((likelihood, t) => dot(before[t], likelihood));
  return { before, filtered, logLikelihood: sum(normalisers.map(Math.log)) };
}

// For three states. A state's weight sums over the ways for the other two to lead to it (the
// Markov chain tree theorem). If no state can be reached from all, there is no single answer.
function stationary(P) {
  const weights = range(3).map((s) => {
    const [i, j] = [(s + 1) % 3, (s + 2) % 3];
    return P[i][s] * P[j][s] + P[i][j] * P[j][s] + P[j][i] * P[i][s];
  });
  return sum(weights) > 0 ? normalise(weights) : null;
}

// Jacobi's singular value decomposition: turn pairs of columns until all are at right angles.
// Gives, longest first, each unit `direction`, its `image` under O, and that image's length.
function svd(O) {
  const images = transpose(O);
  const directions = table(images.length, (i, j) => Number(i === j));
  const pairs = range(images.length).flatMap((j) => range(j).map((i) => [i, j]));
  for (const [i, j] of range(12).flatMap(() => pairs)) {
    const [u, v] = [images[i], images[j]];
    const angle = Math.atan2(2 * dot(u, v), dot(u, u) - dot(v, v)) / 2;
    const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
    for (const rows of [images, directions]) {
      [rows[i], rows[j]] = product([[cos, sin], [-sin, cos]], [rows[i], rows[j]]);
    }
  }
  return images
    .map((image, k) => ({ image, direction: directions[k], sigma: Math.hypot(...image) }))
    .sort((a, b) => b.sigma - a.sigma);
}

// The rank, σ_min and κ of slb/diagnosis.py, and O⁺ if the rank is full.
function diagnose(O) {
  const axes = svd(O);
  const rank = axes.filter(({ sigma }) => sigma > 1e-10 * axes[0].sigma).length;
  if (rank < axes.length) return { rank, sigma: 0, kappa: Infinity, inverse: null };
  const inverse = product(transpose(axes.map((axis) => axis.direction)),
    axes.map(({ image, sigma }) => image.map((x) => x / sigma ** 2)));
  const kappa = sum(transpose(inverse).map((vote, x) => (sum(O[x]) / rank) * dot(vote, vote)));
  return { rank, sigma: axes.at(-1).sigma, kappa, inverse };
}

// Algorithm 1: solve D = O W Oᵀ for W, drop what is negative, and rescale the rows.
function unmix(O, D) {
  const { inverse } = diagnose(O);
  const W = product(product(inverse, D), transpose(inverse));
  return { W, estimate: W.map((row) => normalise(row.map((w) => (w > 1e-12 ? w : 0)))) };
}

const density = (x, mean, spread) =>
  Math.exp(-0.5 * ((x - mean) / spread) ** 2) / (spread * Math.sqrt(2 * Math.PI));

// The normal distribution function, by the series ½ + φ(z) (z + z³/3 + z⁵/15 + …).
function normalCdf(x, mean, spread) {
  const z = clamp((x - mean) / spread, -8, 8);
  let [term, total] = [z, z];
  for (let n = 3; n < 300; n += 2) total += term *= (z * z) / n;
  return clamp(0.5 + density(z, 0, 1) * total, 0, 1);
}

// O for one arm with normal rewards: a row for each bin.
function binned(splits, means, spreads) {
  const edges = [-Infinity, ...splits, Infinity];
  return range(splits.length + 1).map((bin) => means.map((mean, s) =>
    normalCdf(edges[bin + 1], mean, spreads[s]) - normalCdf(edges[bin], mean, spreads[s])));
}

// One round of Baum–Welch, for normal rewards of a known spread and a uniform first state.
// Gives the model's log-likelihood and smoothed beliefs, and the next model.
function baumWelch({ means, P }, rewards, spread) {
  const likelihoods = rewards.map((reward) => means.map((mean) => density(reward, mean, spread)));
  const uniform = means.map(() => 1 / means.length);
  const { before, filtered, logLikelihood } = forward(uniform, P, likelihoods);
  const smoothed = [...filtered];
  let moves = table(means.length, () => 0);
  for (let t = rewards.length - 2; t >= 0; t--) {
    const pair = table(means.length, (i, j) =>
      (filtered[t][i] * P[i][j] * smoothed[t + 1][j]) / (before[t + 1][j] || 1));
    smoothed[t] = pair.map(sum);
    moves = table(means.length, (i, j) => moves[i][j] + pair[i][j]);
  }
  const averages = transpose(smoothed).map((weights) => dot(normalise(weights), rewards));
  return { logLikelihood, smoothed, next: { means: averages, P: moves.map(normalise) } };
}
