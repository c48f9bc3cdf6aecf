// The list of events. The page holds only those around the time shown, so any number is quick.

const KIND_NAMES = {
  trip: "Trips", route: "Plans", guard: "Guard", controller: "Controller", pose: "Pose",
  note: "Notes",
};
const PAGE_EVENTS = 100;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

class EventList {
  constructor(run, seek) {
    Object.assign(this, {run, seek, box: byId("events"), t: 0});
    for (const kind of Object.keys(KIND_NAMES).filter(own => run.kinds.includes(own))) {
      const input = element("input", {type: "checkbox", name: kind, checked: true});
      byId("filters").append(element("label", {}, input, KIND_NAMES[kind]));
    }
    byId("filters").onchange = () => {
      this.filter();
      this.show(this);
    };
    this.filter();
  }

  filter() {
    const kinds = [...byId("filters").querySelectorAll(":checked")].map(input => input.name);
    this.events = this.run.events.filter(event => kinds.includes(event.kind));
    this.first = this.chosen = undefined;
  }

  // Of several events at one time, the one that was clicked is marked.
  show({t}, clicked) {
    const {box, events} = this, own = clicked ? events.indexOf(clicked) : -1;
    const index = own >= 0 ? own : lastAt(events, t, event => event.t);
    const first = Math.max(index, 0) - Math.max(index, 0) % PAGE_EVENTS;
    this.t = t;
    if (first !== this.first) this.fill(first);
    const row = this.rows[index - first];
    if (row === this.chosen) return;
    this.chosen?.classList.remove("chosen");
    this.chosen = row;
    row?.classList.add("chosen");
    const above = row ? row.offsetTop - box.scrollTop : -1;
    if (above < 0 || above + row.offsetHeight > box.clientHeight) {
      box.scrollTop = (row?.offsetTop ?? 0) - box.clientHeight / 2;
    }
  }

  fill(first) {
    const {events} = this, end = first + PAGE_EVENTS;
    const more = (event, text) => event ? [this.button(event, "more", text)] : [];
    this.first = first;
    this.rows = events.slice(first, end).map(event => this.row(event));
    this.box.replaceChildren(
      ...more(events[first - 1], `${first.toLocaleString()} earlier`),
      ...this.rows,
      ...more(events[end], `${(events.length - end).toLocaleString()} later`),
    );
    if (!events.length) this.box.append(element("p", {className: "hint"}, "No events."));
  }

  row(event) {
    const lasted = Math.min(event.end, this.run.duration) - event.t;
    const timed = event.lasted && markOf(event) !== "plain";
    const text = timed ? `${event.text}, for ${lasted.toFixed(lasted < 1 ? 2 : 1)} s` : event.text;
    const row = this.button(
      event, event.kind, element("time", {}, clockText(event.t)), element("span", {}, text),
    );
    if (markOf(event) !== "plain") row.style.setProperty("--mark", `var(--${markOf(event)})`);
    return row;
  }

  button(event, className, ...children) {
    return element("button", {className, onclick: () => this.seek(event.t, event)}, ...children);
  }
}
