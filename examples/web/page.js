// Shows what the worker does. Text from a model or a visitor only ever goes into text nodes.

const $ = (id) => document.getElementById(id);
let worker;

function show(status, { isBusy = false, share, isError = false } = {}) {
  $("status").textContent = status;
  $("status").classList.toggle("error", isError);
  $("progress").hidden = !isBusy;
  if (share === undefined) $("progress").removeAttribute("value");
  else $("progress").value = share;
  $("send").disabled = $("photo").disabled = isBusy;
  $("stop").disabled = !isBusy;
}

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

const replies = {
  reading: (share) => show("Reading the model…", { isBusy: true, share }),
  preparing: () => show("Preparing the weights…", { isBusy: true }),
  ready(task) {
    $(task).hidden = false;
    show("Ready.");
  },
  piece: (text) => $("messages").lastChild.append(text),
  answered({ tokens, decodeTokensPerSecond, stop }) {
    const why = { cancelled: " Stopped.", context_full: " The model's context is full." }[stop] ?? "";
    show(`${tokens.length} tokens, ${decodeTokensPerSecond.toFixed(1)} a second.${why}`);
    $("message").focus();
  },
  classified({ labels, ms }) {
    for (const { name, score } of labels) {
      const item = add($("labels"), "li");
      add(item, "meter", { value: score });
      item.append(`${name} (${(100 * score).toFixed(1)}%)`);
    }
    show(`Classified in ${ms.toFixed(0)} ms.`);
  },
  failed(message) {
    if ($("messages").lastChild?.textContent === "") $("messages").lastChild.remove();
    show(message, { isError: true });
  },
};

$("model").onchange = ({ target: { files: [file] } }) => {
  if (!file) return;
  // Ending the worker gives the last model's memory back.
  worker?.terminate();
  worker = new Worker("worker.js", { type: "module" });
  worker.onmessage = ({ data: [kind, value] }) => replies[kind](value);
  worker.onerror = () => replies.failed("The worker could not run. Serve this page over HTTP, in a recent browser.");
  $("generate").hidden = $("classify").hidden = $("preview").hidden = true;
  $("photo").value = "";
  for (const id of ["messages", "labels"]) $(id).replaceChildren();
  replies.reading(0);
  worker.postMessage(["open", file]);
};

document.forms[0].onsubmit = (event) => {
  event.preventDefault();
  add($("messages"), "p", { className: "user", textContent: $("message").value });
  add($("messages"), "p");
  show("Answering…", { isBusy: true });
  worker.postMessage(["chat", $("message").value]);
  $("message").value = "";
};

$("stop").onclick = () => worker.postMessage(["stop"]);

$("photo").onchange = ({ target: { files: [file] } }) => {
  if (!file) return;
  URL.revokeObjectURL($("preview").src);
  Object.assign($("preview"), { src: URL.createObjectURL(file), hidden: false });
  $("labels").replaceChildren();
  show("Looking…", { isBusy: true });
  worker.postMessage(["classify", file]);
};
