// Plays what animation_data() in associations.py describes. Names reach the page only as text.
(() => {
  const FRAME_MS = 200, INK = "#1a1a1a", MUTED = "#666666", ALARM = "#c00000";
  const RECENT_FRAMES = 3, MOST_TOLD = 8, NO_PARENT = -1;
  const LINKS = [[INK, 1, []], [INK, 1, [3.5, 2]], [ALARM, 2, [1, 1]]];  // colour, width and dashes
  const [button, choice, slider, status, canvas, json] = [
    "button", "select", "input", "output", "canvas", "script",
  ].map((tag) => document.querySelector(`#animation ${tag}`));
  const data = JSON.parse(json.textContent);
  const { tree } = data, nameOf = (node) => data.nodes[node][0];
  const lists = data.schemes.flatMap(({ stations, parents = [], states = [] }) => [stations, parents, states]);
  for (const frames of [data.places, data.off, ...lists]) {
    frames.forEach((frame, at) => { frames[at] = frame ?? frames[at - 1]; });
  }
  const terminals = new Set(data.terminals);
  const fixed = [...data.nodes.keys()].filter((node) => !terminals.has(node));
  const roles = [...new Set(fixed.map((node) => data.nodes[node][1]))];
  const pen = canvas.getContext("2d");
  const buildings = new Path2D();  // in metres
  for (const ring of data.buildings ?? []) {
    buildings.moveTo(ring[0], ring[1]);
    for (let at = 2; at < ring.length; at += 2) buildings.lineTo(ring[at], ring[at + 1]);
    buildings.lineTo(ring[0], ring[1]);
  }
  let timer = null, pixels = [];

  function drawBuildings([x, y], pixelsPerM) {
    pen.save();
    pen.transform(pixelsPerM, 0, 0, -pixelsPerM, x, y);
    pen.fillStyle = "#dcdad5";
    pen.strokeStyle = "#b3b0a8";
    pen.lineWidth = 0.5 / pixelsPerM;
    pen.fill(buildings);
    pen.stroke(buildings);
    pen.restore();
  }

  function polygon([x, y], radius, corners, turn) {
    pen.beginPath();
    for (let corner = 0; corner < corners; corner++) {
      const angle = 2 * Math.PI * (corner + turn) / corners;
      pen.lineTo(x + radius * Math.sin(angle), y - radius * Math.cos(angle));
    }
    pen.closePath();
  }

  function line([x0, y0], [x1, y1]) {
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.lineTo(x1, y1);
    pen.stroke();
  }

  function drawScale(side, pixelsPerM) {
    const metres = 10 ** Math.floor(Math.log10(side / 3 / pixelsPerM));
    pen.strokeStyle = pen.fillStyle = MUTED;
    line([10, side - 10], [10 + metres * pixelsPerM, side - 10]);
    pen.fillText(`${metres} m`, 10, side - 16);
  }

  // The children whose link differs from the frame before, by their places in tree.children.
  function changed({ parents, states }, frame) {
    if (!parents || frame < 1) return [];
    return [...tree.children.keys()].filter((at) => [parents, states].some(
      (frames) => frames[frame][at] !== frames[frame - 1][at],
    ));
  }

  function describeChange({ parents, states }, frame, at) {
    const before = parents[frame - 1][at], now = parents[frame][at], child = nameOf(tree.children[at]);
    if (now === NO_PARENT) return `${child} lost its path through ${nameOf(before)}`;
    if (now === before) return `the link from ${nameOf(now)} to ${child} is now ${tree.states[states[frame][at]]}`;
    if (before === NO_PARENT) return `${child} has a path through ${nameOf(now)}`;
    return `${child} moved from ${nameOf(before)} to ${nameOf(now)}`;
  }

  function tellLatestChanges(scheme, frame) {
    while (frame > 0 && !changed(scheme, frame).length) frame--;
    const told = changed(scheme, frame).map((at) => describeChange(scheme, frame, at));
    if (told.length > MOST_TOLD) told.splice(MOST_TOLD, Infinity, `${told.length - MOST_TOLD} more`);
    document.querySelector("#animation .changes").textContent = !told.length ? ""
      : `Latest change, in superframe ${data.superframes[frame]}: ${told.join("; ")}.`;
  }

  function stroke(from, to, colour, width, dashes = []) {
    pen.save();
    pen.strokeStyle = colour;
    pen.lineWidth = width;
    pen.setLineDash(dashes.map((length) => length * width));
    line(from, to);
    pen.restore();
  }

  function drawMoves(scheme, frame, size) {
    for (let then = frame; then > frame - RECENT_FRAMES; then--) {
      for (const at of changed(scheme, then)) {
        const [before, after, now] = [then - 1, then, frame].map((one) => scheme.parents[one][at]);
        const child = pixels[tree.children[at]];
        if (before !== NO_PARENT && before !== now) {
          stroke(child, pixels[before], "#999999", size + 2);
          stroke(child, pixels[before], "#ffffff", size);
        }
        if (now !== NO_PARENT && now === after && now !== before) {
          stroke(child, pixels[now], "#f0e442", size * 2.2);
        }
      }
    }
  }

  function drawTree({ parents, states }, frame, size) {
    for (const root of tree.roots) {
      pen.strokeStyle = INK;
      pen.lineWidth = size / 3;
      polygon(pixels[root], size * 2.7, 32, 0);
      pen.stroke();
    }
    tree.children.forEach((child, at) => {
      const [x, y] = pixels[child], parent = parents[frame][at], arm = size * 2;
      if (parent === NO_PARENT) {
        stroke([x - arm, y - arm], [x + arm, y + arm], ALARM, size * 0.8);
        stroke([x - arm, y + arm], [x + arm, y - arm], ALARM, size * 0.8);
        return;
      }
      const [colour, width, dashes] = LINKS[states[frame][at]];
      stroke(pixels[child], pixels[parent], colour, width * size / 2.2, dashes);
    });
  }

  function draw() {
    const frame = slider.valueAsNumber, scheme = data.schemes[choice.selectedIndex];
    const stations = scheme.stations[frame], off = new Set(data.off[frame]), side = canvas.clientWidth;
    const [centreX, centreY, halfM] = data.square_m, pixelsPerM = side / 2 / halfM;
    const toPixels = (x, y) => [
      side / 2 + (x - centreX) * pixelsPerM, side / 2 - (y - centreY) * pixelsPerM,
    ];
    const size = Math.max(2, Math.min(4.5, side / Math.sqrt(data.nodes.length) / 14));
    canvas.width = canvas.height = side * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `${tree && side < 420 ? 9 : 11}px system-ui, sans-serif`;
    pen.lineWidth = size / (scheme.parents ? 5 : 3);
    pixels = data.nodes.map(([, , x, y]) => toPixels(x, y));
    data.terminals.forEach((node, at) => {
      pixels[node] = toPixels(...data.places[frame].slice(2 * at, 2 * at + 2));
    });

    if (data.buildings) drawBuildings(toPixels(0, 0), pixelsPerM);
    drawMoves(scheme, frame, size);
    data.terminals.forEach((node, at) => {
      const [x, y] = pixels[node];
      pen.strokeStyle = off.has(at) ? MUTED : scheme.colour;
      if (off.has(at)) {
        line([x - size, y - size], [x + size, y + size]);
        line([x - size, y + size], [x + size, y - size]);
        return;
      }
      if (stations[at] >= 0) line(pixels[node], pixels[stations[at]]);
      pen.fillStyle = stations[at] >= 0 ? scheme.colour : "#ffffff";
      polygon(pixels[node], size, 24, 0);
      pen.fill();
      pen.stroke();
    });
    if (scheme.parents) drawTree(scheme, frame, size);
    pen.fillStyle = INK;
    for (const node of fixed) {
      const isFirstRole = data.nodes[node][1] === roles[0], [x, y] = pixels[node];
      polygon(pixels[node], size * 1.7, isFirstRole ? 4 : 3, isFirstRole ? 0.5 : 0);
      pen.fill();
      const gap = size * (scheme.parents && tree.roots.includes(node) ? 2.9 : 2);
      if (fixed.length <= side / (tree ? 14 : 20)) pen.fillText(nameOf(node), x + gap, y - size);
    }
    drawScale(side, pixelsPerM);

    const attached = stations.filter((station) => station >= 0).length;
    status.textContent = `Superframe ${data.superframes[frame]}: ${attached} of ${stations.length} `
      + `attached${off.size ? `, ${off.size} off` : ""}`;
    if (!tree) return;
    const cut = scheme.parents?.[frame].filter((parent) => parent === NO_PARENT).length;
    if (cut) status.textContent += `; ${cut} with no path`;
    tellLatestChanges(scheme, frame);
  }

  function goToNextChange() {
    const scheme = data.schemes[choice.selectedIndex], frames = [...data.superframes.keys()];
    const changes = frames.filter((frame) => changed(scheme, frame).length);
    play(false);
    slider.value = changes.find((frame) => frame > slider.valueAsNumber) ?? changes[0] ?? slider.value;
    draw();
  }

  function play(isPlaying) {
    clearInterval(timer);
    timer = !isPlaying ? null : setInterval(() => {
      slider.value = (slider.valueAsNumber + 1) % data.superframes.length;
      draw();
    }, FRAME_MS);
    button.textContent = isPlaying ? "Pause" : "Play";
  }

  for (const scheme of data.schemes) choice.add(new Option(scheme.name));
  slider.max = data.superframes.length - 1;
  button.onclick = () => play(timer === null);
  slider.oninput = () => { play(false); draw(); };
  choice.onchange = draw;
  if (tree) document.querySelector("#animation .next").onclick = goToNextChange;
  canvas.onpointermove = ({ offsetX, offsetY }) => {
    const near = pixels.findIndex(([x, y]) => Math.hypot(x - offsetX, y - offsetY) < 8);
    canvas.title = near < 0 ? "" : nameOf(near);
  };
  addEventListener("resize", draw);
  draw();
})();
