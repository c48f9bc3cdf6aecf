// Holds the time, and keeps the slider, plan, strips, list and figures in step with it.

class Player {
  constructor(run) {
    const seek = (t, event) => {
      this.pause();
      this.show(t, event);
    };
    this.run = run;
    this.parts = [new Plan(run), new Strips(run, seek), new EventList(run, seek)];
    const slider = Object.assign(byId("slider"), {max: run.duration});
    slider.oninput = () => this.show(slider.valueAsNumber);
    slider.onkeydown = event => {
      const way = {ArrowLeft: -1, ArrowRight: 1}[event.key];
      if (!way) return;
      event.preventDefault();
      seek(this.t + way * (event.shiftKey ? 10 : 1) * run.periods.poses);
    };
    byId("play").onclick = () => this.frame ? this.pause() : this.play();
    for (const row of document.querySelectorAll("#trips tbody tr")) {
      row.onclick = () => {
        seek(run.orEnd(run.trips.end_s[row.dataset.trip]));
        byId("plan").scrollIntoView({block: "nearest"});
      };
      row.onkeydown = event => { if (event.key === "Enter") row.click(); };
    }
    byId("guard").parentNode.hidden = !run.byKind.guard;
    const periods = Object.entries(run.periods).map(([name, own]) => `${name}\u00a0${own}\u00a0s`);
    byId("kept").textContent = `Resolution: ${periods.join(", ")}`;
    onhashchange = () => seek(parseFloat(location.hash.replace("#t=", "")));
    onhashchange();
    byId("player").ariaBusy = "false";
  }

  play() {
    if (this.t >= this.run.duration) this.show(0);
    let before;
    const advance = now => {
      this.frame = requestAnimationFrame(advance);
      // A hidden tab gets no frames, and is not to leap ahead when it is shown again.
      this.show(this.t + Math.min((now - (before ?? now)) / 1000, 0.25) * byId("rate").value);
      before = now;
      if (this.t >= this.run.duration) this.pause();
    };
    this.frame = requestAnimationFrame(advance);
    byId("play").textContent = "Pause";
  }

  pause() {
    cancelAnimationFrame(this.frame);
    this.frame = 0;
    byId("play").textContent = "Play";
  }

  // With no time given, the end.
  show(t, event) {
    const {run} = this, now = run.at(this.t = clamp(run.orEnd(t), 0, run.duration));
    byId("slider").value = now.t;
    byId("slider").ariaValueText = byId("clock").textContent = clockText(now.t);
    for (const [id, text] of Object.entries(this.figures(now))) byId(id).textContent = text;
    for (const part of this.parts) part.show(now, event);
  }

  figures({t, pose, sample, guard, lost}) {
    const {speed_mps, wanted_mps, clearance_m} = this.run.samples;
    const figure = (value, form) => Number.isNaN(value) ? "" : form(value.toFixed(2));
    const [x, y, yaw] = Object.values(pose ?? {}).map(value => value.toFixed(2));
    return {
      pose: lost?.text ?? (pose ? `${x}, ${y} m, ${yaw} rad` : "not known"),
      stamp: `${(this.run.clocks.findLast(([from]) => from <= t)[1] + t).toFixed(2)} s`,
      speed: (figure(speed_mps[sample], own => `${own} m/s`) || "not known")
        + figure(wanted_mps[sample], own => `, wanted ${own}`),
      clearance: figure(clearance_m[sample], own => `${own} m`) || "nothing seen",
      guard: guard?.text ?? "not acting",
    };
  }
}

unpack(packedRun).then(data => new Player(new Run(data)));
