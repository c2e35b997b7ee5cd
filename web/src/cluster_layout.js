// Where to draw nodes: near each other if the latency between them is low, and never on top of each other.

/** @typedef {{x: number, y: number}} Point */

/** @param {number[]} a @param {number[]} b */
const dot = (a, b) => a.reduce((sum, part, index) => sum + part * b[index], 0);
/** @param {number[]} a @param {number[]} b @param {number} [times] */
const minus = (a, b, times = 1) => a.map((part, index) => part - times * b[index]);

/** Each one's place along the line through the two that are furthest apart, and what is left of it. */
function alongWidest(/** @type {number[][]} */ vectors) {
  let widest = minus(vectors[0], vectors[0]);
  for (const [index, a] of vectors.entries()) {
    for (const b of vectors.slice(index + 1)) {
      if (dot(minus(b, a), minus(b, a)) > dot(widest, widest)) widest = minus(b, a);
    }
  }
  const unit = widest.map((part) => part / (Math.sqrt(dot(widest, widest)) || 1));
  const places = vectors.map((vector) => dot(vector, unit));
  return { places, rest: vectors.map((vector, index) => minus(vector, unit, places[index])) };
}

/** @param {number[][]} coordinates @param {Point} reach @returns {Point[]} Around the origin, to one scale. */
function project(coordinates, reach) {
  const first = alongWidest(coordinates);
  const axes = [first.places, alongWidest(first.rest).places].map((places) => {
    const middle = (Math.min(...places) + Math.max(...places)) / 2;
    return places.map((place) => place - middle);
  });
  const [xs, ys] = reach.x >= reach.y ? axes : axes.reverse();
  const scale = Math.min(reach.x / Math.max(1e-9, ...xs), reach.y / Math.max(1e-9, ...ys));
  return xs.map((x, index) => ({ x: x * scale, y: ys[index] * scale }));
}

/** @param {Point[]} points @param {Point} reach @param {number} gap */
function separate(points, reach, gap) {
  for (let round = 0; round < 30; round++) {
    points.forEach((a, index) => {
      for (const b of points.slice(index + 1)) {
        const apart = Math.hypot(b.x - a.x, b.y - a.y);
        const angle = apart > 0 ? Math.atan2(b.y - a.y, b.x - a.x) : index + 1;
        const push = Math.max(0, gap - apart) / 2;
        [a.x, a.y] = [a.x - push * Math.cos(angle), a.y - push * Math.sin(angle)];
        [b.x, b.y] = [b.x + push * Math.cos(angle), b.y + push * Math.sin(angle)];
      }
      [a.x, a.y] = [Math.max(-reach.x, Math.min(reach.x, a.x)), Math.max(-reach.y, Math.min(reach.y, a.y))];
    });
  }
}

/**
 * @param {(number[] | undefined)[]} coordinates In milliseconds. A node that has none goes on a ring.
 * @param {Point} reach How far from the origin a node may be.
 * @returns {{points: Point[], byLatency: boolean}}
 */
export function layOut(coordinates, reach) {
  const known = coordinates.filter((each) => each !== undefined);
  // Below a millisecond, coordinates are mostly noise.
  const byLatency = known.some((each) => Math.hypot(...minus(each, known[0])) >= 1);
  const projected = byLatency ? project(known, reach) : [];
  const points = coordinates.map((each, index) => {
    const angle = (2 * Math.PI * (index + 0.5)) / coordinates.length;
    const onRing = { x: -Math.min(reach.x, 2 * reach.y) * Math.sin(angle), y: reach.y * Math.cos(angle) };
    return (each && projected.shift()) ?? onRing;
  });
  separate(points, reach, Math.min(150, Math.sqrt((2 * reach.x * reach.y) / points.length)));
  return { points, byLatency };
}
