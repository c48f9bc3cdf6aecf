// What held at a given time. Metres, radians, and seconds from the start of the run.

const byId = id => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const styleOf = name => getComputedStyle(byId("player")).getPropertyValue(`--${name}`).trim();

// The index of the last of the sorted `items` that is at or before `t`, or -1.
function lastAt(items, t, timeOf = item => item) {
  let low = 0, high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (timeOf(items[middle]) <= t) low = middle + 1; else high = middle;
  }
  return low - 1;
}

function clockText(t, digits = 1) {
  const rounded = Number(t.toFixed(digits)), minutes = Math.floor(rounded / 60);
  const seconds = (rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  if (minutes < 60) return `${minutes}:${seconds}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${seconds}`;
}

// Clears a canvas, and returns a pen that draws on it in CSS pixels.
function freshPen(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const pixels = [width, height].map(side => Math.round(side * devicePixelRatio));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) {
    [canvas.width, canvas.height] = pixels;
  }
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, {font: "12px system-ui, sans-serif", lineJoin: "round"});
}

// A table that is rebuilt from its changes, for any time.
class Replayed {
  constructor({t_s, id, ...columns}) {
    Object.assign(this, {times: t_s, ids: id, changes: columns, applied: 0});
    this.size = id.reduce((most, own) => Math.max(most, own + 1), 0);
    for (const name in columns) this[name] = new Float64Array(this.size).fill(NaN);
  }

  seek(t) {
    const wanted = lastAt(this.times, t) + 1, back = wanted < this.applied;
    for (const [name, values] of Object.entries(this.changes)) {
      const column = back ? this[name].fill(NaN) : this[name];
      for (let i = back ? 0 : this.applied; i < wanted; i++) column[this.ids[i]] = values[i];
    }
    this.applied = wanted;
  }
}

class Run {
  constructor(data) {
    Object.assign(this, data, {nodes: new Replayed(data.nodes), edges: new Replayed(data.edges)});
    const {t_s, end_s, kind, text, alarm, first} = data.events;
    this.events = Array.from(t_s, (t, i) => ({
      t, end: this.orEnd(end_s[i]), lasted: end_s[i] !== t, kind: data.kinds[kind[i]],
      text: data.texts[text[i]], alarm: alarm[i] > 0, corners: [first[i], first[i + 1]],
    }));
    this.byKind = Object.fromEntries(data.kinds.map(own => [own, []]));
    for (const event of this.events) this.byKind[event.kind].push(event);
  }

  orEnd(end) { return Number.isNaN(end) ? Infinity : end; }

  tripColour(trip) { return this.colours[Math.max(trip, 0) % this.colours.length]; }

  at(t) {
    this.nodes.seek(t);
    this.edges.seek(t);
    const sample = Math.max(lastAt(this.samples.t_s, t), 0), trip = lastAt(this.trips.t_s, t);
    const scan = lastAt(this.scans.t_s, t), place = this.latest("controller", t);
    const scanAge = this.samples.t_s[sample] - this.scans.t_s[scan];  // at the latest step
    return {
      t, sample, trip,
      pose: this.poseAt(t, sample, ""),
      truth: this.poseAt(t, sample, "true_"),
      scan: scanAge <= 1 + 2 * this.periods.scans ? scan : -1,
      values: this.valuesAt(t, trip),
      route: this.lasting("route", t),
      guard: this.lasting("guard", t),
      lost: this.lasting("pose", t),
      trouble: place && t - place.t < 5 ? place : undefined,
    };
  }

  latest(kind, t) {
    const events = this.byKind[kind] ?? [];
    return events[lastAt(events, t, event => event.t)];
  }

  lasting(kind, t) {
    const event = this.latest(kind, t);
    return event && t < event.end ? event : undefined;
  }

  // Between two samples, unless the robot cannot have driven from one to the other.
  poseAt(t, i, prefix) {
    const times = this.samples.t_s, next = Math.min(i + 1, times.length - 1);
    const [x, y, yaw] = ["x_m", "y_m", "yaw_rad"].map(name => this.samples[prefix + name]);
    if (Number.isNaN(x[i])) return undefined;
    const [dx, dy, turn] = [x, y, yaw].map(column => column[next] - column[i]);
    const period = times[next] - times[i];
    if (!(period && Math.hypot(dx, dy) <= 2 * this.body.speed_mps * period + 0.1)) {
      return {x: x[i], y: y[i], yaw: yaw[i]};
    }
    const share = (t - times[i]) / period, shortTurn = Math.atan2(Math.sin(turn), Math.cos(turn));
    return {x: x[i] + share * dx, y: y[i] + share * dy, yaw: yaw[i] + share * shortTurn};
  }

  // The latest set for this trip's goal, or the next where thinning has left no earlier one.
  valuesAt(t, trip) {
    const latest = lastAt(this.values.t_s, t), goal = this.trips.t_s[trip];
    return [latest, latest + 1].find(i => trip >= 0 && this.values.goal_s[i] === goal) ?? -1;
  }

  secondsOf(values) {
    const {first} = this.values;
    return values < 0 ? [] : this.worth.seconds.subarray(first[values], first[values + 1]);
  }
}
