// Positions for one group of a graph that is too large to draw whole, found when the group is opened.
// Laplacian smoothing draws linked members together, and an even spreading by rank keeps them apart. Steps of
// Fruchterman and Reingold's forces follow, as many as the group's size allows.

function placeGroup(members, inside) {
  const [ROUNDS, SMOOTHINGS, INERTIA] = [12, 6, 0.5];
  const { sources, targets } = links();
  const rowOf = new Map(members.map((node, row) => [node, row]));
  const [firsts, seconds] = [sources, targets].map((ends) => inside.map((link) => rowOf.get(ends[link])));
  const totals = new Float32Array(members.length).fill(INERTIA);
  for (const rows of [firsts, seconds]) for (const row of rows) totals[row]++;

  function smoothed(values) {
    const sums = values.map((value) => INERTIA * value);
    for (let link = 0; link < firsts.length; link++) {
      sums[firsts[link]] += values[seconds[link]];
      sums[seconds[link]] += values[firsts[link]];
    }
    return sums.map((sum, row) => sum / totals[row]);
  }

  // Multiples of irrational numbers scatter the start, and give the same picture every time.
  let [x, y] = [0.7548777, 0.5698403].map((step) =>
    Float32Array.from(members, (_, row) => ((row * step) % 1) - 0.5),
  );
  for (let round = 0; round < ROUNDS; round++) {
    for (let step = 0; step < SMOOTHINGS; step++) [x, y] = [smoothed(x), smoothed(y)];
    [x, y] = spread(y, x); // exchanged, so that neither axis always comes first
  }

  const radius = Math.sqrt(members.length / Math.PI);
  members.forEach((_, row) => {
    // Each square ring of the grid becomes a circle.
    const scale = (radius * Math.max(Math.abs(x[row]), Math.abs(y[row]))) / (Math.hypot(x[row], y[row]) || 1);
    x[row] *= scale;
    y[row] *= scale;
  });
  relax(x, y, firsts, seconds, totals);

  const places = { x: new Float32Array(N_NODES), y: new Float32Array(N_NODES) };
  members.forEach((node, row) => ([places.x[node], places.y[node]] = [x[row], y[row]]));
  return places;
}

/** Moves the points: every two repel, links pull, and gravity keeps about one point to a unit of area. */
function relax(x, y, firsts, seconds, degrees) {
  const [MOST_STEPS, MOST_PAIRS, STIFFNESS, GRAVITY] = [150, 1e8, 8, 0.6];
  const nSteps = Math.min(MOST_STEPS, Math.floor(MOST_PAIRS / x.length ** 2));
  for (let step = 0; step < nSteps; step++) {
    const [right, down] = [x, y].map((values) => values.map((value) => -GRAVITY * value));
    const push = (first, second, strength) => {
      const dx = strength * (x[first] - x[second]);
      const dy = strength * (y[first] - y[second]);
      right[first] += dx;
      down[first] += dy;
      right[second] -= dx;
      down[second] -= dy;
    };
    const squared = (first, second) => (x[first] - x[second]) ** 2 + (y[first] - y[second]) ** 2;
    for (let first = 0; first < x.length; first++) {
      for (let second = 0; second < first; second++)
        push(first, second, 0.5 / (squared(first, second) + 0.01));
    }
    firsts.forEach((first, link) => {
      const second = seconds[link];
      push(
        first,
        second,
        -STIFFNESS / Math.sqrt(degrees[first] * degrees[second] * (1 + squared(first, second))),
      );
    });
    const longestMove = 0.8 * (1 - step / nSteps);
    for (let row = 0; row < x.length; row++) {
      const share = Math.min(0.2, longestMove / Math.hypot(right[row], down[row]));
      x[row] += share * right[row];
      y[row] += share * down[row];
    }
  }
}

/** The points on a grid from −1 to 1: in columns by their x, and within those by their y. */
function spread(x, y) {
  const order = [...x.keys()].sort((first, second) => x[first] - x[second]);
  const nColumns = Math.ceil(Math.sqrt(order.length));
  const [across, down] = [x.slice(), y.slice()];
  for (let column = 0; column < nColumns; column++) {
    const rows = order.slice((column * order.length) / nColumns, ((column + 1) * order.length) / nColumns);
    rows.sort((first, second) => y[first] - y[second]);
    rows.forEach((row, rank) => {
      across[row] = (2 * column + 1) / nColumns - 1;
      down[row] = (2 * rank + 1) / rows.length - 1;
    });
  }
  return [across, down];
}
