// A nest at fixed sizes: its instances in any order, the dependences that this breaks, and its misses.

// A formula or test of playground.rs, as a function of a statement's counters.
function compile(tree) {
  const [[kind, parts]] = Object.entries(tree);
  switch (kind) {
    case "Counter": return point => point[parts];
    case "Sum": {
      const factors = parts[1].map(term => term[0]), terms = parts[1].map(term => compile(term[1]));
      return point => {
        let sum = parts[0];
        for (let at = 0; at < terms.length; at++) sum += factors[at] * terms[at](point);
        return sum;
      };
    }
    case "Floor": { const inner = compile(parts[0]); return point => Math.floor(inner(point) / parts[1]); }
    case "Min": { const [a, b] = parts.map(compile); return point => Math.min(a(point), b(point)); }
    case "Choice": {
      const test = compile(parts[0]), [yes, no] = parts[1].map(compile);
      return point => test(point) ? yes(point) : no(point);
    }
    case "NonNegative": { const value = compile(parts); return point => value(point) >= 0; }
    case "Zero": { const value = compile(parts); return point => value(point) === 0; }
    case "All": { const tests = parts.map(compile); return point => tests.every(test => test(point)); }
    case "Any": { const tests = parts.map(compile); return point => tests.some(test => test(point)); }
  }
}

function lexicographic(a, b) {
  for (let at = 0; at < a.length; at++) if (a[at] !== b[at]) return a[at] - b[at];
  return 0;
}

class Nest {
  constructor(data) {
    Object.assign(this, data);
    // In the source's order. Each has the number of the cell, and the offset, of each access.
    this.instances = [];
    const cells = this.arrays.map(() => new Map());
    this.cellCount = 0;
    const number = (array, key) => {
      if (!cells[array].has(key)) cells[array].set(key, this.cellCount++);
      return cells[array].get(key);
    };
    for (const statement of this.statements) {
      const inside = compile(statement.domain), rows = statement.rows.map(compile);
      const places = statement.accesses.map(access => {
        const subscripts = access.subscripts.map(compile);
        return this.arrays[access.array].base === null
          ? point => subscripts.map(subscript => subscript(point)).join() : compile(access.offset);
      });
      const visit = point => {
        const range = statement.ranges[point.length];
        if (range) for (let value = range[0]; value <= range[1]; value++) visit([...point, value]);
        else if (inside(point)) {
          const offsets = places.map(place => place(point));
          const cells = offsets.map((offset, at) => number(statement.accesses[at].array, offset));
          this.instances.push({statement, point, offsets, cells, rows: rows.map(row => row(point))});
        }
      };
      visit([]);
    }
    this.instances.sort((a, b) => lexicographic(a.rows, b.rows));
  }

  // The new order, after skews, an interchange and tiles. `skews[inner][outer]` is a factor,
  // `order` lists the loops outermost first, and a size of 1 leaves a loop untiled.
  reorder({skews, order, sizes}) {
    const times = this.instances.map(({rows}) => {
      const skewed = rows.slice(0, order.length);
      skews.forEach((factors, inner) => factors.forEach((by, outer) => skewed[inner] += by * skewed[outer]));
      return skewed;
    });
    const tiled = order.filter(loop => sizes[loop] > 1);
    const origins = tiled.map(loop => times.reduce((least, time) => Math.min(least, time[loop]), Infinity));
    const tiles = times.map(time => tiled.map((loop, at) => Math.floor((time[loop] - origins[at]) / sizes[loop])));
    const keys = times.map((time, at) => {
      const key = order.map(loop => time[loop]);
      key.splice(Math.max(order.indexOf(tiled[0]), 0), 0, ...tiles[at]);
      return key;
    });
    const sequence = keys.map((_, at) => at).sort((a, b) => lexicographic(keys[a], keys[b]) || a - b);
    const positions = new Int32Array(sequence.length);
    sequence.forEach((instance, position) => positions[instance] = position);
    return {sequence, positions, tiles};
  }

  // The accesses that now run before one that they must follow. With `shared`, only those of that
  // scalar, as if it had one cell.
  broken({positions}, shared) {
    // For each cell and each way to use it, the instance so far that now runs last.
    const latest = new Map(), found = [];
    const way = access => access.update !== null && shared === undefined ? access.update : access.writes;
    for (const {accesses} of this.statements)
      for (const access of accesses) latest.set(way(access), new Int32Array(this.cellCount).fill(-1));
    const ways = [...latest];
    this.instances.forEach(({statement, cells}, sink) => statement.accesses.forEach((access, at) => {
      if (shared !== undefined && access.array !== shared) return;
      const cell = shared === undefined ? cells[at] : 0, ours = way(access);
      for (const [theirs, instances] of ways) {
        const source = instances[cell];
        if ((theirs !== ours || ours === true) && source >= 0 && positions[source] > positions[sink]) {
          found.push({source, sink, access, kind: !access.writes ? "flow" : theirs ? "output" : "anti"});
          break;
        }
      }
      const own = latest.get(ours);
      if (own[cell] < 0 || positions[sink] > positions[own[cell]]) own[cell] = sink;
    }));
    return found;
  }

  // Each array's accesses and misses in a cache that evicts the line used longest ago.
  misses({sequence}) {
    const {sets, ways, line} = this.cache, contents = new Map();
    const counts = this.arrays.map(() => ({accesses: 0, misses: 0}));
    for (const at of sequence) {
      const {statement, offsets} = this.instances[at];
      statement.accesses.forEach(({array}, access) => {
        const base = this.arrays[array].base;
        if (base === null) return;
        const block = Math.floor((base + offsets[access]) / line);
        if (!contents.has(block % sets)) contents.set(block % sets, new Set());
        const set = contents.get(block % sets);
        counts[array].accesses++;
        if (!set.delete(block)) counts[array].misses++;
        if (set.add(block).size > ways) set.delete(set.values().next().value);
      });
    }
    return counts;
  }

  instanceName(at) {
    const {statement, point} = this.instances[at];
    return `${statement.name}(${statement.counters.map(counter => compile(counter)(point)).join(", ")})`;
  }

  elementName(at, {array, subscripts}) {
    const {name, base} = this.arrays[array], {point} = this.instances[at];
    return name + (base === null ? "" : subscripts.map(subscript => `[${compile(subscript)(point)}]`).join(""));
  }

  // The steps that give a choice, after expanding these scalars.
  steps({skews, order, sizes}, expanded) {
    const names = this.loops, steps = [];
    skews.forEach((factors, inner) => {
      const by = factors.flatMap((factor, outer) => factor ? [`${names[outer]}=${factor}`] : []);
      if (by.length) steps.push(`skew ${names[inner]} ${by.join(" ")}`);
    });
    if (order.some((loop, at) => loop !== at)) steps.push(`interchange ${order.map(loop => names[loop]).join(" ")}`);
    const tiles = order.filter(loop => sizes[loop] > 1).map(loop => `${names[loop]}=${sizes[loop]}`);
    if (tiles.length) steps.push(`tile ${tiles.join(" ")}`);
    return steps.length ? [...expanded.map(name => `expand ${name}`), ...this.nesting ? [this.nesting] : [], ...steps] : [];
  }
}
