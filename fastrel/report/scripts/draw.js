// Draws a scene on a canvas, with greedy label placement: a label that finds no free room is left out.

const MOST_LINES = 20_000; // in one picture; more would only darken it
const NEGATIVE = "#e5484d";
const FONT = "12px system-ui, sans-serif";

/** Turns the layout's units into pixels and back. The point (x, y) is in the middle of the map. */
class Camera {
  constructor(fields) {
    Object.assign(this, fields); // x, y, scale, width, height
  }

  left(x) {
    return this.width / 2 + (x - this.x) * this.scale;
  }

  top(y) {
    return this.height / 2 + (y - this.y) * this.scale;
  }

  /** Nodes grow more slowly than the distances between them, so that zooming in parts them. */
  get nodeRadius() {
    return Math.min(Math.max(0.36 * this.scale, 1), 1.05 * Math.sqrt(this.scale), 8);
  }
}

function inks() {
  const style = getComputedStyle(document.documentElement);
  const [ink, muted, paper] = ["--ink", "--muted", "--paper"].map((name) => style.getPropertyValue(name));
  return { ink, muted, paper };
}

/** One picture of a scene, which reaches `margin` pixels past each edge of the map. */
class Picture {
  constructor(scene, camera, margin, canvas) {
    Object.assign(this, {
      scene,
      camera,
      margin,
      canvas,
      stage: scene.stage,
      inks: inks(),
      tagBoxes: [],
      taken: [],
    });
    canvas.width = Math.round((camera.width + 2 * margin) * devicePixelRatio);
    canvas.height = Math.round((camera.height + 2 * margin) * devicePixelRatio);
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.translate(margin, margin);

    this.findVisible();
    const isChosen = (node) => !scene.chosen || scene.chosen.has(node);
    const chosen = this.visible.filter(isChosen);
    this.drawDiscs();
    const [plain, stressed] = this.visibleLinks();
    this.drawLinks(plain, scene.chosen ? 0.22 : 1);
    this.drawNodes(
      this.visible.filter((node) => !isChosen(node)),
      0.2,
    );
    this.drawLinks(stressed, 1.4);
    this.drawNodes(chosen, 1);
    this.drawFocus();
    this.drawLabels(chosen);
    this.nMarks = this.visible.length + plain.length + stressed.length;
  }

  at(node) {
    return [this.camera.left(this.stage.x[node]), this.camera.top(this.stage.y[node])];
  }

  radius(node) {
    return this.camera.nodeRadius * this.stage.sizes[node];
  }

  isWithin([x, y], margin) {
    return x > -margin && y > -margin && x < this.camera.width + margin && y < this.camera.height + margin;
  }

  findVisible() {
    this.visible = this.stage.nodes.filter((node) => this.isWithin(this.at(node), this.margin + 20));
    this.isVisible = new Uint8Array(N_NODES);
    for (const node of this.visible) this.isVisible[node] = 1;
  }

  /** The links with an end in the picture: the plain ones, and those of the chosen node or group. */
  visibleLinks() {
    const { chosen, focus } = this.scene;
    const lists = [[], []];
    this.nLinksLeftOut = 0;
    if (!this.scene.links.length) return lists;
    const { sources, targets } = links();
    for (const link of this.scene.links) {
      const [source, target] = [sources[link], targets[link]];
      if (!this.isVisible[source] && !this.isVisible[target]) continue;
      const isStressed = focus.length
        ? focus.includes(source) || focus.includes(target)
        : chosen?.has(source) && chosen.has(target);
      const list = lists[isStressed ? 1 : 0];
      if (list.length < MOST_LINES) list.push(link);
      else this.nLinksLeftOut++;
    }
    return lists;
  }

  drawLinks(shown, strength) {
    if (!shown.length) return;
    const { pen, scene } = this;
    const { sources, targets, weights } = links();
    const byColour = new Map();
    for (const link of shown) {
      const code = scene.codes[sources[link]];
      // Among signed links a group's colour could pass for the red of a negative one.
      const isInside = code === scene.codes[targets[link]] && !DATA.links.signed;
      const colour = weights?.[link] < 0 ? NEGATIVE : isInside ? scene.colours[code] : this.inks.muted;
      if (!byColour.has(colour)) byColour.set(colour, []);
      byColour.get(colour).push(link);
    }
    const opacity = strength * Math.min(Math.max(12 / Math.sqrt(shown.length), 0.08), 0.55);
    // Lines of one device pixel are many times faster to draw than wider ones.
    pen.lineWidth = shown.length > 1500 ? 1 / devicePixelRatio : 1;
    for (const [colour, alike] of byColour) {
      pen.strokeStyle = colour;
      pen.globalAlpha = opacity * (colour === this.inks.muted ? 0.6 : 1);
      pen.setLineDash(colour === NEGATIVE && shown.length <= 1500 ? [4, 3] : []);
      pen.beginPath();
      for (const link of alike) {
        pen.moveTo(...this.at(sources[link]));
        pen.lineTo(...this.at(targets[link]));
      }
      pen.stroke();
    }
    pen.setLineDash([]);
  }

  /** The best linked last, so that they lie on top. Nodes of a two-mode graph's second side are squares. */
  drawNodes(nodes, opacity) {
    const { pen, scene } = this;
    const sides = unpack(DATA.nodes.sides);
    Object.assign(pen, { globalAlpha: opacity, strokeStyle: this.inks.paper, lineWidth: 1 });
    let lastCode;
    for (const node of nodes.toReversed()) {
      const [[x, y], radius] = [this.at(node), this.radius(node)];
      if (scene.codes[node] !== lastCode) pen.fillStyle = scene.colours[(lastCode = scene.codes[node])];
      if (sides?.[node] || radius < 1.4) {
        pen.fillRect(x - 0.88 * radius, y - 0.88 * radius, 1.76 * radius, 1.76 * radius);
      } else {
        circle(pen, x, y, radius);
        pen.fill();
        if (radius > 3) pen.stroke();
      }
    }
    pen.globalAlpha = 1;
  }

  drawDiscs() {
    const { pen, camera } = this;
    const centres = this.stage.discs.map((disc) => [camera.left(disc.x), camera.top(disc.y)]);
    Object.assign(pen, { globalAlpha: 0.3, strokeStyle: this.inks.muted });
    for (const [first, second, strength] of this.stage.ties) {
      pen.lineWidth = 0.5 + 6 * strength;
      line(pen, centres[first], centres[second]);
    }
    pen.globalAlpha = 1;
    this.stage.discs.forEach((disc, at) => {
      pen.fillStyle = disc.colour;
      circle(pen, ...centres[at], Math.max(disc.radius * camera.scale, 1.5));
      pen.fill();
    });
  }

  /** A ring around the open node; for a missing link, around both ends, with a dotted line between them. */
  drawFocus() {
    const { pen } = this;
    const { focus } = this.scene;
    Object.assign(pen, { strokeStyle: this.inks.ink, lineWidth: 2 });
    for (const node of focus) {
      circle(pen, ...this.at(node), this.radius(node) + 3);
      pen.stroke();
    }
    pen.setLineDash([2, 4]);
    if (focus.length === 2) line(pen, this.at(focus[0]), this.at(focus[1]));
    pen.setLineDash([]);
  }

  drawLabels(chosen) {
    const { pen, camera, scene } = this;
    const room = (camera.width * camera.height) / 12_000; // about so many names leave the graph in sight
    Object.assign(pen, {
      textBaseline: "middle",
      textAlign: "center",
      lineJoin: "round",
      font: `600 ${FONT}`,
    });
    for (const node of scene.focus) this.drawName(node);
    for (const tag of scene.tags) {
      if (this.tagBoxes.length < room && !(tag.room * camera.scale < 12)) this.drawTag(tag);
    }
    pen.font = FONT;
    const inView = chosen.filter((node) => this.isWithin(this.at(node), 0) && !scene.focus.includes(node));
    // Where the groups are named, or the names are mere numbers, a crowd gets few names or none.
    const isCrowd = inView.length > 4 * room;
    const nNames = !isCrowd ? 2 * room : DATA.nodes.areNumbers && !scene.chosen ? 0 : room / 2;
    for (const node of inView.slice(0, this.tagBoxes.length ? nNames / 2 : nNames)) this.drawName(node);
  }

  drawName(node) {
    const { pen } = this;
    const text = shortened(NAMES[node], 26);
    const [[x, y], gap, width] = [this.at(node), this.radius(node) + 3, pen.measureText(text).width];
    const box = this.claim(width, 13, [
      [x, y - gap - 6],
      [x, y + gap + 7],
      [x + gap + width / 2, y],
      [x - gap - width / 2, y],
    ]);
    if (!box) return;
    Object.assign(pen, { strokeStyle: this.inks.paper, fillStyle: this.inks.ink, lineWidth: 3 });
    pen.strokeText(text, box.x, box.y);
    pen.fillText(text, box.x, box.y);
  }

  drawTag(tag) {
    const { pen, camera } = this;
    const text = shortened(tag.text, 24);
    const [x, y] = [camera.left(tag.x), camera.top(tag.y)];
    const box = this.claim(pen.measureText(text).width + 12, 19, [
      [x, y],
      [x, y + 20],
      [x, y - 20],
    ]);
    if (!box) return;
    this.tagBoxes.push({ ...box, group: tag.group });
    Object.assign(pen, {
      strokeStyle: tag.colour,
      fillStyle: this.inks.paper,
      lineWidth: 1.5,
      globalAlpha: 0.92,
    });
    pen.beginPath();
    pen.roundRect(box.x - box.width / 2, box.y - box.height / 2, box.width, box.height, 9);
    pen.fill();
    pen.stroke();
    Object.assign(pen, { fillStyle: this.inks.ink, globalAlpha: 1 });
    pen.fillText(text, box.x, box.y + 0.5);
  }

  /** A box around the first of these centres that lies on the map and touches no earlier label. */
  claim(width, height, centres) {
    const isFree = ([x, y]) =>
      this.isWithin([x - width / 2, y - height / 2], 0) &&
      this.isWithin([x + width / 2, y + height / 2], 0) &&
      !this.taken.some((box) => covers(box, x, y, width + 4, height + 2));
    const centre = centres.find(isFree);
    if (!centre) return null;
    this.taken.push({ x: centre[0], y: centre[1], width, height });
    return this.taken.at(-1);
  }
}

const covers = (box, x, y, width = 0, height = 0) =>
  2 * Math.abs(box.x - x) < box.width + width && 2 * Math.abs(box.y - y) < box.height + height;

function shortened(text, length) {
  const letters = [...text];
  return letters.length > length ? `${letters.slice(0, length - 1).join("")}…` : text;
}

function circle(pen, x, y, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}

function line(pen, from, to) {
  pen.beginPath();
  pen.moveTo(...from);
  pen.lineTo(...to);
  pen.stroke();
}
