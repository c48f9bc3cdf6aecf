// The view from above, on three canvases: what never changes, the graph, and what moves.

const CLOSED = 1, OPEN = 2, SLOW = 3;  // an edge's look
const SHADES = 24, MOST_TRAIL_POINTS = 3000;

function shades(stops) {
  const pen = new OffscreenCanvas(SHADES, 1).getContext("2d");
  pen.fillStyle = pen.createLinearGradient(0, 0, SHADES, 0);
  stops.forEach((stop, k) => pen.fillStyle.addColorStop(k / (stops.length - 1), stop));
  pen.fillRect(0, 0, SHADES, 1);
  const {data} = pen.getImageData(0, 0, SHADES, 1);
  return Array.from({length: SHADES}, (_, k) => `rgb(${data.slice(4 * k, 4 * k + 3)})`);
}

function stroke(pen, colour, width, dash = []) {
  Object.assign(pen, {strokeStyle: colour, lineWidth: width}).setLineDash(dash);
  pen.stroke();
}

class Plan {
  constructor(run) {
    const [left, bottom, right, top] = run.bounds;
    Object.assign(this, {run, box: byId("plan"), drawn: {}, shown: {}});
    this.canvases = [...this.box.querySelectorAll("canvas")];
    this.paths = run.drawings.map(drawing => new Path2D(drawing.path));
    this.shades = shades(styleOf("values").split(",").map(stop => stop.trim()));
    const names = ["scan", "route", "open", "slow", "closed", "alarm", "guard", "plain"];
    this.ink = Object.fromEntries(names.map(name => [name, styleOf(name)]));
    this.whole = {x: (left + right) / 2, y: (bottom + top) / 2, zoom: 1};
    this.view = {...this.whole};
    this.box.style.setProperty("--wide", (right - left) / (top - bottom));
    this.box.style.background = run.floor?.unknown ?? "";
    byId("truth").hidden = run.samples.true_x_m.every(Number.isNaN);
    const {look} = run.edges.changes, has = {
      route: run.byKind.route, values: run.values.t_s.length,
      slow: look.includes(SLOW), closed: look.includes(CLOSED),
    };
    for (const input of byId("legend").querySelectorAll("input")) {
      input.parentNode.hidden = input.name in has && !has[input.name];
    }
    this.listen();
  }

  listen() {
    const {box} = this, placeOf = event => {
      const {left, top} = box.getBoundingClientRect();
      return this.place(event.clientX - left, event.clientY - top);
    };
    byId("plan-in").onclick = () => this.zoom(2, this.now.pose ?? this.view);
    byId("plan-out").onclick = () => this.zoom(0.5, this.view);
    byId("plan-fit").onclick = () => this.zoom(0, this.view);
    byId("legend").onchange = () => this.draw();
    box.onwheel = event => {
      if (!event.ctrlKey) return;  // a pinch on a touchpad has it too
      event.preventDefault();
      this.zoom(2 ** clamp(-event.deltaY / 50, -0.5, 0.5), placeOf(event));
    };
    box.onpointerdown = event => { this.held = placeOf(event); };
    box.onpointerleave = () => { this.held = byId("pointer").textContent = ""; };
    box.onpointermove = event => {
      const at = placeOf(event);
      if (!(event.buttons && this.held)) return this.describe(at);
      this.view.x += this.held.x - at.x;
      this.view.y += this.held.y - at.y;
      this.draw();
    };
    new ResizeObserver(() => this.draw()).observe(box);
  }

  zoom(factor, about) {
    const {view} = this, zoom = clamp(view.zoom * factor, 1, view.zoom * 2000 / this.scale);
    const towards = axis => about[axis] + (view[axis] - about[axis]) * view.zoom / zoom;
    this.view = zoom === 1 ? {...this.whole} : {x: towards("x"), y: towards("y"), zoom};
    this.box.classList.toggle("zoomed", zoom > 1);
    this.draw();
  }

  pixel(x, y) {
    const {view, scale} = this;
    return [this.width / 2 + (x - view.x) * scale, this.height / 2 - (y - view.y) * scale];
  }

  place(u, v) {
    const {view, scale} = this;
    return {x: view.x + (u - this.width / 2) / scale, y: view.y - (v - this.height / 2) / scale};
  }

  inSight([u, v], margin = 0) {
    return u >= margin && u <= this.width - margin && v >= margin && v <= this.height - margin;
  }

  describe({x, y}) {
    const {nodes} = this.run, seconds = this.run.secondsOf(this.now.values);
    let text = "", least = 12 / this.scale;
    for (let n = 0; n < seconds.length; n++) {
      const gap = Math.hypot(nodes.x_m[n] - x, nodes.y_m[n] - y);
      if (gap < least && seconds[n] >= 0) [least, text] = [gap, `${seconds[n]} s to the goal at `];
    }
    byId("pointer").textContent = `${text}${x.toFixed(2)}, ${y.toFixed(2)}`;
  }

  // A view that is zoomed in follows the robot.
  show(now) {
    const {pose} = this.now = now;
    if (this.view.zoom > 1 && pose && !this.inSight(this.pixel(pose.x, pose.y), 30)) {
      Object.assign(this.view, {x: pose.x, y: pose.y});
    }
    this.draw();
  }

  draw() {
    const {run, now, shown, view} = this, [left, bottom, right, top] = run.bounds;
    [this.width, this.height] = [this.box.clientWidth, this.box.clientHeight];
    this.scale = view.zoom * Math.min(this.width / (right - left), this.height / (top - bottom));
    for (const input of byId("legend").querySelectorAll("input")) shown[input.name] = input.checked;
    const layout = JSON.stringify([view, shown, this.width, this.height, devicePixelRatio]);
    const graph = [layout, run.nodes.applied, run.edges.applied, now.values].join();
    if (layout !== this.drawn.layout) this.drawGround(freshPen(this.canvases[0]));
    if (graph !== this.drawn.graph) this.drawGraph(freshPen(this.canvases[1]));
    this.drawMoving(freshPen(this.canvases[2]));
    this.drawn = {layout, graph};
  }

  // Makes the pen draw in metres from a pose.
  enter(pen, {x, y, yaw}) {
    pen.save();
    pen.translate(...this.pixel(x, y));
    pen.scale(this.scale, -this.scale);
    pen.rotate(yaw);
  }

  trace(pen, {x_m, y_m}, first, end) {
    pen.beginPath();
    for (let i = first; i < end; i++) pen.lineTo(...this.pixel(x_m[i], y_m[i]));
  }

  drawGround(pen) {
    const {floor, drawings, tracks, marks, trips} = this.run, {scale} = this;
    if (floor) {
      const {image, cell, origin: [x, y, yaw]} = floor;
      this.enter(pen, {x, y, yaw});
      pen.scale(cell, -cell);
      pen.imageSmoothingEnabled = cell * scale * devicePixelRatio < 2;
      pen.imageSmoothingQuality = "high";
      pen.drawImage(image, 0, -image.height);
      pen.restore();
    }
    this.enter(pen, {x: 0, y: 0, yaw: 0});
    drawings.forEach(({fill, line, dashed}, k) => {
      Object.assign(pen, {fillStyle: fill, strokeStyle: line, lineWidth: 1 / scale});
      pen.setLineDash(dashed ? [4 / scale, 3 / scale] : []);
      if (fill) pen.fill(this.paths[k]);
      if (line) pen.stroke(this.paths[k]);
    });
    pen.restore();
    for (let k = 0; this.shown.tracks && k < tracks.first.length - 1; k++) {
      const end = tracks.first[k + 1];
      this.trace(pen, marks, tracks.first[k], end);
      stroke(pen, trips.t_s.length > 20 ? "#94a3b833" : `${this.run.tripColour(k)}80`, 1.5);
      if (trips.arrived[k] === 0) this.cross(pen, marks.x_m[end - 1], marks.y_m[end - 1]);
    }
  }

  drawGraph(pen) {
    const {nodes, edges} = this.run, {ink, shown} = this;
    const detailed = this.scale >= 6;  // or the edges would be one grey blot
    const pixels = Array.from(nodes.x_m, (x, n) => this.pixel(x, nodes.y_m[n]));
    const layers = [
      [shown.graph && detailed, [OPEN, SLOW], ink.open, 0.8],
      [shown.slow, [SLOW], ink.slow, 1.2],
      [shown.closed, [CLOSED], ink.closed, 1.2, [2, 2]],
    ];
    for (const [, looks, ...style] of layers.filter(([wanted]) => wanted)) {
      pen.beginPath();
      edges.look.forEach((own, e) => {
        const a = pixels[edges.a[e]], b = pixels[edges.b[e]];
        if (!looks.includes(own) || !a || !b || Number.isNaN(a[0] + b[0])) return;
        if (!this.inSight(a, -4 * this.scale)) return;
        pen.moveTo(...a);
        pen.lineTo(...b);
      });
      stroke(pen, ...style);
    }
    const seconds = shown.values ? this.run.secondsOf(this.now.values) : [];
    const highest = seconds.reduce((most, own) => own > most ? own : most, 0);
    const radius = clamp(this.scale / 11, 1, 5);
    pixels.forEach(([u, v], n) => {
      const shade = this.shades[Math.round(seconds[n] / highest * (SHADES - 1))];
      if (!(shade || shown.graph) || !this.inSight([u, v], -radius)) return;
      pen.fillStyle = shade ?? "#8fa1bd";
      const own = shade ? radius : radius / 2;
      if (own <= 1) return pen.fillRect(u - own, v - own, 2 * own, 2 * own);
      pen.beginPath();
      pen.arc(u, v, own, 0, 2 * Math.PI);
      pen.fill();
    });
    byId("highest").textContent = highest ? `${Math.round(highest)} s` : "";
    byId("scale").style.visibility = highest ? "" : "hidden";
  }

  drawMoving(pen) {
    const {run, now, shown, ink} = this, colour = run.tripColour(now.trip);
    if (shown.tracks) {
      const end = lastAt(run.marks.t_s, now.t) + 1, first = run.tracks.first[Math.max(now.trip, 0)];
      this.trace(pen, run.marks, Math.max(first, end - MOST_TRAIL_POINTS), end);
      stroke(pen, colour, run.trips.t_s.length ? 3 : 1.5);
    }
    if (shown.route && now.route) {
      this.trace(pen, run.corners, ...now.route.corners);
      stroke(pen, ink.route, 2, [6, 4]);
    }
    if (shown.scan && now.scan >= 0) this.drawScan(pen, now.scan);
    if (now.trip >= 0) this.star(pen, run.trips.x_m[now.trip], run.trips.y_m[now.trip], colour);
    if (now.trouble) {
      const [at] = now.trouble.corners;
      this.cross(pen, run.corners.x_m[at], run.corners.y_m[at]);
    }
    if (now.pose) {
      const guarded = now.guard && (now.guard.alarm ? ink.alarm : ink.guard);
      this.outline(pen, now.pose);
      pen.fillStyle = guarded ?? (now.lost ? ink.plain : "white");
      pen.fill();
      stroke(pen, ink.route, 2);
    }
    if (now.truth) {
      this.outline(pen, now.truth);
      stroke(pen, ink.route, 1, [3, 2]);
    }
    this.drawRuler(pen);
  }

  drawScan(pen, i) {
    const {x_m, y_m, yaw_rad, step_rad, first} = this.run.scans;
    const side = clamp(this.scale / 16, 2, 3.5);
    pen.fillStyle = this.ink.scan;
    this.run.beams.range_m.subarray(first[i], first[i + 1]).forEach((range, beam) => {
      const angle = yaw_rad[i] + beam * step_rad[i];
      const [u, v] = this.pixel(x_m[i] + range * Math.cos(angle), y_m[i] + range * Math.sin(angle));
      if (range) pen.fillRect(u - side / 2, v - side / 2, side, side);
    });
  }

  drawRuler(pen) {
    const decade = 10 ** Math.floor(Math.log10(90 / this.scale));
    const metres = decade * [5, 2, 1].find(times => times * decade * this.scale <= 90.001);
    const length = metres * this.scale, bottom = this.height - 5;
    pen.fillStyle = "#ffffffcc";
    pen.fillRect(2, bottom - 12, length + 50, 16);
    pen.fillStyle = this.ink.route;
    pen.fillRect(6, bottom - 5, length, 2);
    pen.fillText(`${Number(metres.toPrecision(1))} m`, length + 11, bottom);
  }

  // The true shape and a line ahead, enlarged where it would be too small to find.
  outline(pen, pose) {
    const {center_x_m, half_x_m, half_y_m, round_m, swept_m} = this.run.body;
    const [ahead, aside] = [half_x_m + round_m, half_y_m + round_m];
    const times = Math.max(1, 7 / (swept_m * this.scale));
    this.enter(pen, pose);
    pen.scale(times, times);
    pen.beginPath();
    pen.roundRect(center_x_m - ahead, -aside, 2 * ahead, 2 * aside, round_m);
    pen.moveTo(0, 0);
    pen.lineTo(center_x_m + ahead, 0);
    pen.restore();
  }

  star(pen, x, y, colour) {
    const [u, v] = this.pixel(x, y);
    pen.beginPath();
    for (let k = 0; k <= 10; k++) {
      const radius = k % 2 ? 4.5 : 11, angle = k * Math.PI / 5;
      pen.lineTo(u + radius * Math.sin(angle), v - radius * Math.cos(angle));
    }
    stroke(pen, "white", 3);
    pen.fillStyle = colour;
    pen.fill();
  }

  cross(pen, x, y) {
    const [u, v] = this.pixel(x, y);
    pen.beginPath();
    for (const side of [-5, 5]) {
      pen.moveTo(u - 5, v + side);
      pen.lineTo(u + 5, v - side);
    }
    stroke(pen, this.ink.alarm, 2.5);
  }
}
