// Runs the model, away from the page's thread.

import { Classifier, Generator, Model } from "./xnngraph.js";

const reply = (kind, value) => postMessage([kind, value]);
let task;

// Lets a message in. Unlike a timer's, this wait has no least length.
function takeMessages() {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((resolve) => (port1.onmessage = resolve));
}

const requests = {
  async open(file) {
    const model = await Model.open(file, (share) => reply("reading", share));
    const Task = new Map([["generate", Generator], ["classify", Classifier]]).get(model.task);
    if (!Task) throw new Error("This page takes a language model or an image classifier from xnngraph-export.");
    reply("preparing");
    task = new Task(model);
    reply("ready", model.task);
  },

  async chat(message) {
    for (const piece of task.chat(message)) {
      reply("piece", piece);
      await takeMessages();
    }
    reply("answered", task.answer);
  },

  stop: () => task?.cancel(),

  // The browser knows more formats than the library does.
  async classify(file) {
    const photo = await createImageBitmap(file);
    const canvas = new OffscreenCanvas(photo.width, photo.height).getContext("2d");
    canvas.drawImage(photo, 0, 0);
    const start = performance.now();
    const labels = task.classify(canvas.getImageData(0, 0, photo.width, photo.height));
    reply("classified", { labels, ms: performance.now() - start });
  },
};

onmessage = async ({ data: [kind, value] }) => {
  try {
    await requests[kind](value);
  } catch (error) {
    reply("failed", error.message);
  }
};
