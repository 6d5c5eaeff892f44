// Plays what animation_data() in associations.py describes. Names reach the page only as text.
(() => {
  const FRAME_MS = 200, INK = "#1a1a1a", MUTED = "#666666";
  const [button, choice, slider, status, canvas, json] = [
    "button", "select", "input", "output", "canvas", "script",
  ].map((tag) => document.querySelector(`#animation ${tag}`));
  const data = JSON.parse(json.textContent);
  for (const frames of [data.places, data.off, ...data.schemes.map((scheme) => scheme.stations)]) {
    frames.forEach((frame, at) => { frames[at] = frame ?? frames[at - 1]; });
  }
  const terminals = new Set(data.terminals);
  const fixed = [...data.nodes.keys()].filter((node) => !terminals.has(node));
  const roles = [...new Set(fixed.map((node) => data.nodes[node][1]))];
  const pen = canvas.getContext("2d");
  let timer = null, pixels = [];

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
    pen.font = "11px system-ui, sans-serif";
    pen.lineWidth = size / 3;
    pixels = data.nodes.map(([, , x, y]) => toPixels(x, y));
    data.terminals.forEach((node, at) => {
      pixels[node] = toPixels(...data.places[frame].slice(2 * at, 2 * at + 2));
    });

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
    pen.fillStyle = INK;
    for (const node of fixed) {
      const isFirstRole = data.nodes[node][1] === roles[0], [x, y] = pixels[node];
      polygon(pixels[node], size * 1.7, isFirstRole ? 4 : 3, isFirstRole ? 0.5 : 0);
      pen.fill();
      if (fixed.length <= side / 20) pen.fillText(data.nodes[node][0], x + size * 2, y - size);
    }
    drawScale(side, pixelsPerM);

    const attached = stations.filter((station) => station >= 0).length;
    status.textContent = `Superframe ${data.superframes[frame]}: ${attached} of ${stations.length} `
      + `attached${off.size ? `, ${off.size} off` : ""}`;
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
  canvas.onpointermove = ({ offsetX, offsetY }) => {
    const near = pixels.findIndex(([x, y]) => Math.hypot(x - offsetX, y - offsetY) < 8);
    canvas.title = near < 0 ? "" : data.nodes[near][0];
  };
  addEventListener("resize", draw);
  draw();
})();
