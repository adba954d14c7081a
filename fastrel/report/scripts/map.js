// The map: a camera on a scene. While it moves over a large scene, the last picture is shifted and stretched,
// which costs the same for any graph; the scene is drawn anew when the camera rests.

const MOST_LIVE_MARKS = 3000; // so many nodes and links can be drawn in every frame
const REST_MS = 140;
const GLIDE_MS = 280;
const MOST_SCALE = 220;

class GraphMap {
  /** `onDrawn(picture)` is called after each new picture. */
  constructor(canvas, onDrawn) {
    Object.assign(this, { canvas, onDrawn, spare: document.createElement("canvas") });
    this.camera = new Camera({ x: 0, y: 0, scale: 1, ...this.size() });
    new ResizeObserver(() => this.resize()).observe(canvas);
  }

  size() {
    return { width: this.canvas.clientWidth || 1, height: this.canvas.clientHeight || 1 };
  }

  resize() {
    const { width, height } = this.size();
    if (!this.scene || (width === this.camera.width && height === this.camera.height)) return;
    const zoom = this.camera.scale / this.leastScale();
    Object.assign(this.camera, { width, height });
    this.camera.scale = zoom * this.leastScale();
    this.draw();
  }

  show(scene, { keepCamera }) {
    const isNewStage = scene.stage !== this.scene?.stage;
    this.scene = scene;
    if (isNewStage) Object.assign(this.camera, this.lookingAt(scene.frame));
    if (isNewStage || keepCamera) this.draw();
    else this.glideTo(scene.frame);
  }

  scaleToFit({ width, height }) {
    const padding = Math.min(this.camera.width, this.camera.height) * 0.1;
    return Math.min(
      (this.camera.width - padding) / (width + 1),
      (this.camera.height - padding) / (height + 1),
      70,
    );
  }

  leastScale() {
    return this.scaleToFit(this.scene.stage.frame);
  }

  lookingAt(frame) {
    const scale = this.scaleToFit(frame);
    return { x: frame.x, y: frame.y, scale: Math.max(scale, this.leastScale()) };
  }

  glideTo(frame) {
    const [from, to, start] = [{ ...this.camera }, this.lookingAt(frame), performance.now()];
    const duration = matchMedia("(prefers-reduced-motion)").matches ? 0 : GLIDE_MS;
    const step = () => {
      const time = duration ? Math.min((performance.now() - start) / duration, 1) : 1;
      const share = time * time * (3 - 2 * time);
      const between = (first, second) => first + share * (second - first);
      Object.assign(this.camera, { x: between(from.x, to.x), y: between(from.y, to.y) });
      this.camera.scale = 1 / between(1 / from.scale, 1 / to.scale);
      if (time === 1) return this.draw();
      this.refresh();
      this.nextFrame = requestAnimationFrame(step);
    };
    cancelAnimationFrame(this.nextFrame);
    step();
  }

  /** By pixels. The graph's middle part stays in reach. */
  pan(right, down) {
    const { camera } = this;
    const { x, y, width, height } = this.scene.stage.frame;
    const within = (value, middle, size) =>
      Math.min(Math.max(value, middle - size / 2 - 1), middle + size / 2 + 1);
    camera.x = within(camera.x - right / camera.scale, x, width);
    camera.y = within(camera.y - down / camera.scale, y, height);
    cancelAnimationFrame(this.nextFrame);
    this.nextFrame = requestAnimationFrame(() => this.refresh());
  }

  /** The point at these pixels stays where it is. */
  zoom(factor, left = this.camera.width / 2, top = this.camera.height / 2) {
    const { camera } = this;
    const change = Math.min(Math.max(camera.scale * factor, this.leastScale()), MOST_SCALE) / camera.scale;
    camera.scale *= change;
    this.pan((left - camera.width / 2) * (1 - change), (top - camera.height / 2) * (1 - change));
  }

  isZoomedOut() {
    return this.camera.scale < 1.001 * this.leastScale();
  }

  refresh() {
    if (this.picture.nMarks <= MOST_LIVE_MARKS) return this.draw();
    this.paint();
    clearTimeout(this.restTimer);
    this.restTimer = setTimeout(() => this.draw(), REST_MS);
  }

  draw() {
    clearTimeout(this.restTimer);
    const { nodes } = this.scene.stage;
    const isLarge = nodes.length + this.scene.links.length > MOST_LIVE_MARKS;
    const margin = isLarge && !this.isZoomedOut() ? 200 : 0; // a drag then uncovers more graph, not blank paper
    this.picture = new Picture(this.scene, new Camera(this.camera), margin, this.spare);
    this.paint();
    this.onDrawn(this.picture);
  }

  /** Copies the last picture to where the camera now sees it. */
  paint() {
    const { canvas, camera, picture } = this;
    const [width, height] = [camera.width, camera.height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const stretch = camera.scale / picture.camera.scale;
    const left = camera.left(picture.camera.x) - stretch * (picture.camera.width / 2 + picture.margin);
    const top = camera.top(picture.camera.y) - stretch * (picture.camera.height / 2 + picture.margin);
    const corner = [left, top].map((value) => Math.round(value * devicePixelRatio));
    const pen = canvas.getContext("2d");
    pen.clearRect(0, 0, width, height);
    pen.drawImage(picture.canvas, ...corner, stretch * picture.canvas.width, stretch * picture.canvas.height);
  }

  /** The group or the node at these pixels, or within `reach` of them, as a place; or null. */
  pick(left, top, reach) {
    const { camera } = this;
    const { stage } = this.scene;
    const distance = (x, y) => Math.hypot(camera.left(x) - left, camera.top(y) - top);
    const group =
      this.picture.tagBoxes.find((box) => covers(box, left, top)) ??
      stage.discs.find((disc) => distance(disc.x, disc.y) < disc.radius * camera.scale + 2);
    if (group) return { group: group.group };
    const radius = camera.nodeRadius;
    let [nearest, least] = [null, reach];
    for (const node of this.picture.visible) {
      const gap = distance(stage.x[node], stage.y[node]) - radius * stage.sizes[node];
      if (gap < least) [nearest, least] = [{ node }, gap];
    }
    return nearest;
  }
}
