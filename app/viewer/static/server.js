// Calls to the server, with a progress bar for those that take long enough to notice.

const PATIENCE_MS = 300;
const LOST = "The server did not answer; check that it is running, and try again.";

/** A failure that the visitor can read, with any controls that could settle it. */
export class Refusal extends Error {
  constructor(message, controls = []) {
    super(message);
    this.controls = controls;
  }
}

export function connect({ server, upload }, status, uploadLimit) {
  const [label, meter] = status.children;
  let running = 0;

  function report(text, fraction) {
    label.textContent = text;
    if (fraction == null) meter.removeAttribute("value");
    else meter.value = fraction;
  }

  /** Run `work`, showing `text`, or what the server says it is doing, once it has taken a while. */
  async function busy(text, work) {
    let done = false;
    async function poll() {
      if (done) return;
      status.hidden = false;
      const progress = await server.progress({}).catch(() => null);
      if (!done && progress?.text) report(progress.text, progress.fraction);
      setTimeout(poll, PATIENCE_MS);
    }
    running++;
    report(text);
    setTimeout(poll, PATIENCE_MS);
    try {
      return await work();
    } finally {
      done = true;
      if (--running === 0) status.hidden = true;
    }
  }

  async function call(name, request = {}) {
    const reply = await server[name](request).catch(() => null);
    if (!reply) throw new Refusal(LOST);
    if (reply.error) throw new Refusal(reply.error, reply.controls);
    return reply;
  }

  async function bytes(url) {
    const response = await fetch(url).catch(() => null);
    if (!response?.ok) throw new Refusal(LOST);
    return response.arrayBuffer();
  }

  /** Upload files and return their paths on the server. */
  async function send(files) {
    if (files.reduce((sum, file) => sum + file.size, 0) > uploadLimit.bytes) {
      throw new Refusal(uploadLimit.refusal);
    }
    // Gradio stores equal files at one path; a random prefix makes this copy ours alone.
    const random = crypto.getRandomValues(new Uint8Array(16));
    const prefix = [...random].map((byte) => byte.toString(16).padStart(2, "0")).join("");
    let sent = 0;
    const sendOne = async (file) => {
      const { path } = await upload(new File([file], `${prefix}_${file.name}`));
      if (files.length > 1) report(`Uploading ${files.length} files`, ++sent / files.length);
      return path;
    };
    return Promise.all(files.map(sendOne)).catch(() => Promise.reject(new Refusal(LOST)));
  }

  return { busy, call, bytes, send };
}
