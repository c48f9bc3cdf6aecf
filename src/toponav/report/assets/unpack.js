// Reads back what packing.py wrote.

const MISSING = -(2 ** 31);

async function unpackColumn({unit, bytes}) {
  const text = atob(bytes), deflated = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const ranks = new Uint8Array(await new Response(stream).arrayBuffer());
  const n = ranks.length / 4, column = new Float64Array(n), perUnit = 1 / unit;
  for (let i = 0, count = 0; i < n; i++) {
    const step = ranks[i] | ranks[n + i] << 8 | ranks[2 * n + i] << 16 | ranks[3 * n + i] << 24;
    count = count + (step >>> 1 ^ -(step & 1)) | 0;
    column[i] = count === MISSING ? NaN : count / perUnit;
  }
  return column;
}

async function mapValues(object, convert) {
  const entries = Object.entries(object).map(async ([key, value]) => [key, await convert(value)]);
  return Object.fromEntries(await Promise.all(entries));
}

async function unpack({tables, ...run}) {
  if (run.floor) {
    const image = run.floor.image = new Image();
    await new Promise(resolve => Object.assign(image, {onload: resolve, src: run.floor.url}));
  }
  return {...run, ...await mapValues(tables, table => mapValues(table, unpackColumn))};
}
