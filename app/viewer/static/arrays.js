// Read the arrays that packing.py wrote, and turn their frames into colours.
import { stage } from "./stage.js";

const MISSING = 65535;
const palettes = new Map();

/** One `[time, channel, height, width]` array of the current scene. */
export class Frames {
  constructor({ offset, shape, low, step, log }) {
    [this.count, this.channels, this.height, this.width] = shape;
    Object.assign(this, { low, step, log });
    this.codes = new Uint16Array(
      stage.buffer,
      offset,
      shape.reduce((a, b) => a * b),
    );
  }

  /** The values of every channel at one place, without digits that packing did not keep. */
  at(slot, row, column) {
    return Array.from({ length: this.channels }, (_, channel) => {
      const plane = slot * this.channels + channel;
      const code = this.codes[(plane * this.height + row) * this.width + column];
      if (code === MISSING) return NaN;
      const value = this.low + code * this.step;
      if (this.log) return 10 ** value;
      const unit = 10 ** Math.ceil(Math.log10(this.step));
      return Math.round(value / unit) * unit;
    });
  }

  /** Draw one frame, a data value to a canvas pixel. Missing values stay transparent. */
  paint(canvas, slot, scale, flip) {
    const { width, height, channels, codes } = this;
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    const image = new ImageData(width, height);
    const pixels = new Uint32Array(image.data.buffer);
    const [low, high] = [scale.low, scale.high].map((end) => (this.log ? Math.log10(end) : end));
    const gain = (255 * this.step) / (high - low);
    const bias = (255 * (this.low - low)) / (high - low) + 0.5;
    const level = (at) => Math.min(Math.max(codes[at] * gain + bias, 0), 255) | 0;
    const colours = palette(scale);
    const area = width * height;
    for (let row = 0; row < height; row++) {
      let at = slot * channels * area + row * width;
      let to = (flip ? height - 1 - row : row) * width;
      for (const end = at + width; at < end; at++, to++) {
        if (codes[at] === MISSING) continue;
        pixels[to] =
          channels === 1
            ? colours[level(at)]
            : 0xff000000 | (level(at + 2 * area) << 16) | (level(at + area) << 8) | level(at);
      }
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
  }
}

/** 256 colours, evenly spread over a scale's `[red, green, blue]` stops. */
export function palette(scale) {
  const stops = (document.body.matches(".dark") && scale.dark_colours) || scale.colours;
  const key = String(stops);
  if (!palettes.has(key)) {
    const bytes = new Uint8ClampedArray(256 * 4).fill(255);
    for (let level = 0; level < 256; level++) {
      const place = (level / 255) * (stops.length - 1);
      const index = Math.min(Math.floor(place), stops.length - 2);
      stops[index].forEach((from, part) => {
        bytes[level * 4 + part] = from + (stops[index + 1][part] - from) * (place - index);
      });
    }
    palettes.set(key, new Uint32Array(bytes.buffer));
  }
  return palettes.get(key);
}
