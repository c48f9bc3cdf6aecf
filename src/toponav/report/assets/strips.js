// Trips, events, speed and clearance on one time axis, under the slider.

const AXIS_HEIGHT = 18, LANE_GAP = 5, SNAP_PIXELS = 8, MOST_CLEARANCE_M = 1.5;
const TICKS_S = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];

function markOf({alarm, kind}) { return alarm ? "alarm" : kind === "guard" ? "guard" : "plain"; }

class Strips {
  constructor(run, seek) {
    const {samples, byKind} = run, faults = ["controller", "pose", "note"];
    const speeds = samples.speed_mps.filter(Number.isFinite).sort();
    const wanted = samples.wanted_mps.reduce((most, own) => own > most ? own : most, 0.1);
    const stray = Math.floor(speeds.length / 200);  // a few spikes are not to flatten the rest
    const fastest = Math.max(speeds.at(-1 - stray) ?? 0, wanted);
    const slowest = Math.min(speeds[stray] ?? 0, 0);
    const nodes = samples.nodes.reduce((most, own) => Math.max(most, own), 1);
    const lanes = [
      {name: "Trips", height: 18, events: byKind.trip ?? [], draw: this.drawTrips},
      {name: "Plans", events: byKind.route ?? []},
      {name: "Guard", events: byKind.guard ?? []},
      {name: "Other", events: run.events.filter(event => faults.includes(event.kind))},
      {
        name: "Speed", height: 44, low: slowest, high: fastest,
        label: `to ${fastest.toFixed(1)} m/s`,
        lines: {wanted: samples.wanted_mps, line: samples.speed_mps},
      },
      {
        name: "Clearance", height: 44, low: 0, high: MOST_CLEARANCE_M,
        label: `to ${MOST_CLEARANCE_M} m`, lines: {line: samples.clearance_m},
      },
      {
        name: "Nodes", height: 30, low: 0, high: nodes, label: `to ${nodes}`,
        lines: {line: samples.nodes},
      },
    ];
    let top = 0;
    this.lanes = lanes.filter(lane => lane.lines || lane.events.length).map(lane => {
      const draw = lane.lines ? this.drawLines : this.drawEvents;
      const placed = {height: 14, draw, ...lane, top};
      top += placed.height + LANE_GAP;
      return placed;
    });
    Object.assign(this, {run, seek, box: byId("strips"), t: 0, from: 0});
    this.whole = this.span = Math.max(run.duration, 0.1);
    this.box.style.height = `${top + AXIS_HEIGHT - LANE_GAP}px`;
    this.listen();
  }

  listen() {
    const {box} = this;
    byId("time-in").onclick = () => this.zoom(1 / 3);
    byId("time-out").onclick = () => this.zoom(3);
    box.onclick = event => {
      const {t, near} = this.under(event);
      this.seek(near?.t ?? t, near);
    };
    box.onpointermove = event => {
      const {t, near} = this.under(event);
      box.title = near ? `${clockText(near.t)} ${near.text}` : "";
      if (event.buttons) this.seek(t);
    };
    new ResizeObserver(() => this.draw()).observe(box);
  }

  // The time under the pointer, and the event that begins nearest to it in that lane, if close.
  under({clientX, clientY}) {
    const {left, top} = this.box.getBoundingClientRect();
    const t = this.from + clamp((clientX - left - this.left) / this.width, 0, 1) * this.span;
    const events = this.lanes.findLast(lane => lane.top <= clientY - top + 2)?.events ?? [];
    const before = lastAt(events, t, event => event.t);
    const gap = event => Math.abs(event.t - t) / this.span * this.width;
    const close = events.slice(Math.max(before, 0), before + 2).filter(e => gap(e) <= SNAP_PIXELS);
    return {t, near: close.sort((a, b) => gap(a) - gap(b))[0]};
  }

  zoom(factor) {
    this.span = clamp(this.span * factor, Math.min(3, this.whole), this.whole);
    this.centre();
  }

  centre() {
    this.from = clamp(this.t - this.span / 2, 0, this.whole - this.span);
    this.draw();
  }

  show({t}) {
    this.t = t;
    if (t < this.from || t > this.from + this.span + 1e-6) this.centre(); else this.placeCursor();
  }

  x(t) { return this.left + clamp((t - this.from) / this.span, 0, 1) * this.width; }

  placeCursor() { byId("cursor").style.left = `${this.x(this.t)}px`; }

  draw() {
    const pen = freshPen(this.box.querySelector("canvas"));
    const names = ["alarm", "guard", "plain", "line", "wanted"];
    this.ink = Object.fromEntries(names.map(name => [name, styleOf(name)]));
    this.left = parseFloat(styleOf("gutter"));
    this.width = this.box.clientWidth - this.left - parseFloat(styleOf("thumb"));
    for (const lane of this.lanes) {
      pen.fillStyle = "#f4f6f9";
      pen.fillRect(this.left, lane.top, this.width, lane.height);
      pen.fillStyle = "#334155";
      pen.fillText(lane.name, 0, lane.top + (lane.events ? lane.height / 2 + 4 : 11));
      pen.fillStyle = this.ink.plain;
      if (lane.label) pen.fillText(lane.label, 0, lane.top + 26);
      lane.draw.call(this, pen, lane);
    }
    this.drawAxis(pen);
    this.placeCursor();
  }

  drawAxis(pen) {
    const least = this.span * 70 / this.width, {from, span} = this;
    const tick = TICKS_S.find(own => own >= least) ?? 3600 * Math.ceil(least / 3600);
    pen.fillStyle = this.ink.plain;
    for (let t = Math.ceil(from / tick) * tick; t <= from + span; t += tick) {
      const text = clockText(t, tick < 1 ? 1 : 0), half = pen.measureText(text).width / 2;
      const left = Math.min(this.x(t) - half, this.box.clientWidth - 2 * half);
      pen.fillRect(this.x(t), this.box.clientHeight - AXIS_HEIGHT, 1, 4);
      pen.fillText(text, left, this.box.clientHeight - 2);
    }
  }

  overlaps(start, end) { return end >= this.from && start <= this.from + this.span; }

  // Failures go on top, so that one shows among hundreds.
  drawTrips(pen, {top, height}) {
    const {run} = this, {t_s, end_s, arrived} = run.trips;
    const endOf = k => Math.min(run.orEnd(end_s[k]), run.duration);
    const shown = [...t_s.keys()].filter(k => this.overlaps(t_s[k], endOf(k)));
    const crowded = shown.length > this.width / 12;
    for (const k of shown.sort((a, b) => arrived[b] - arrived[a])) {
      const left = this.x(t_s[k]), width = Math.max(this.x(endOf(k)) - left - 1, 2 - arrived[k]);
      const outcome = arrived[k] ? this.ink.wanted : this.ink.alarm;
      pen.fillStyle = crowded ? outcome : run.tripColour(k);
      pen.fillRect(left, top, width, height);
      const failure = arrived[k] ? "" : " \u2715", took = `${Math.round(endOf(k) - t_s[k])} s`;
      const labels = [`${k}: ${took}${failure}`, `${took}${failure}`, failure];
      const label = labels.find(own => pen.measureText(own).width + 6 < width) ?? "";
      pen.fillStyle = "white";
      pen.fillText(label, left + 4, top + 13);
    }
  }

  // Alarms go on top. A route that holds is a tick where it was planned, and not a bar.
  drawEvents(pen, {top, height, events}) {
    for (const event of [...events.filter(e => !e.alarm), ...events.filter(e => e.alarm)]) {
      const end = event.kind === "route" && !event.alarm ? event.t : event.end;
      if (!this.overlaps(event.t, end)) continue;
      pen.fillStyle = this.ink[markOf(event)];
      pen.fillRect(this.x(event.t) - 1, top, Math.max(this.x(end) - this.x(event.t), 2), height);
    }
  }

  drawLines(pen, {top, height, low, high, lines}) {
    const times = this.run.samples.t_s, first = Math.max(lastAt(times, this.from), 0);
    const end = Math.min(lastAt(times, this.from + this.span) + 2, times.length);
    const y = value => top + 1 + (height - 2) * (1 - clamp((value - low) / (high - low), 0, 1));
    pen.fillStyle = "#cbd2dc";
    pen.fillRect(this.left, y(0), this.width, 1);
    for (const [ink, values] of Object.entries(lines)) {
      pen.beginPath();
      for (let i = first, joined = false; i < end; i++) {
        const known = !Number.isNaN(values[i]);
        if (known) pen[joined ? "lineTo" : "moveTo"](this.x(times[i]), y(values[i]));
        joined = known;
      }
      stroke(pen, this.ink[ink], end - first > 2 * this.width ? 0.8 : 1.4);
    }
  }
}
