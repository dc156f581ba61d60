// The conversation on the page. What a model writes only ever becomes text nodes.
import * as api from "./api.js";

const byId = (id) => document.getElementById(id);
const secondsSince = (time) => (performance.now() - time) / 1000;

let messages = [];
let pictures = []; // data URLs, for the next message
let seeing = new Set(); // the models that take images
let running = null; // the AbortController of the request under way

// Follows new text, unless the reader has scrolled up.
function keepingInView(change) {
  const scroller = byId("scroller");
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
  change();
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
}

function addEntry(kind, text = "") {
  const article = byId("message").content.firstElementChild.cloneNode(true);
  const part = (name) => article.querySelector(`.${name}`);
  article.className = kind;
  part("text").textContent = text;
  byId("log").append(article);
  article.scrollIntoView();
  return {
    article,
    append: (name, piece) => keepingInView(() => part(name).append(piece)),
    set: (name, whole) => keepingInView(() => part(name).replaceChildren(whole)),
  };
}

function showBusy(busy) {
  byId("send").hidden = busy;
  byId("stop").hidden = !busy;
  byId("attach").disabled = busy;
}

// Runs `work` with a new entry to write into. Says whether it ended without an error.
async function respond(kind, work) {
  const entry = addEntry(kind);
  running = new AbortController();
  entry.article.ariaBusy = "true";
  showBusy(true);
  try {
    await work(entry, running.signal);
    return true;
  } catch (error) {
    if (running.signal.aborted) entry.set("speed", "Stopped");
    else entry.set("error", error.message);
    return running.signal.aborted;
  } finally {
    running = null;
    entry.article.ariaBusy = "false";
    showBusy(false);
  }
}

function describeSpeed(tokens, waited, decoding) {
  const parts = [`${tokens} ${tokens === 1 ? "token" : "tokens"}`];
  if (tokens > 1 && decoding > 0) parts.push(`${((tokens - 1) / decoding).toFixed(1)} tokens/s`);
  parts.push(`first after ${Math.round(waited * 1000)} ms`);
  return parts.join(" · ");
}

const sees = () => seeing.has(byId("chat-model").value);
const isImage = (file) => file.type.startsWith("image/");
const imageOf = (src) => Object.assign(new Image(), { src, alt: "An attached image" });

function showPictures(urls) {
  pictures = urls;
  const removers = urls.map((url, index) => {
    const button = Object.assign(document.createElement("button"), { type: "button", title: "Remove this image" });
    button.append(imageOf(url));
    button.addEventListener("click", () => showPictures(pictures.toSpliced(index, 1)));
    return button;
  });
  byId("pictures").replaceChildren(...removers);
  byId("warning").textContent = "";
}

function dataUrlOf(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

async function attachImages(files) {
  try {
    if (!sees()) throw new Error("This model takes no images.");
    const urls = await Promise.all(files.map(dataUrlOf));
    showPictures([...pictures, ...urls]);
    byId("prompt").focus();
  } catch (error) {
    byId("warning").textContent = error.message;
  }
}

async function ask(text, urls) {
  addEntry("user", text).article.prepend(...urls.map(imageOf));
  const parts = urls.map((url) => ({ type: "image_url", image_url: { url } }));
  const content = urls.length > 0 ? [...parts, { type: "text", text }] : text;
  const conversation = messages;
  const question = { role: "user", content };
  const answer = { role: "assistant", content: "" };
  const answered = await respond("assistant", async (entry, signal) => {
    const start = performance.now();
    let waited = null;
    let tokens = 0;
    let note = "";
    for await (const chunk of api.chat(byId("chat-model").value, [...conversation, question], signal)) {
      const { delta = {}, finish_reason: reason } = chunk.choices[0] ?? {};
      if (delta.role) continue;
      waited ??= secondsSince(start);
      if (delta.reasoning_content) {
        entry.article.querySelector("details").hidden = false;
        entry.append("reasoning", delta.reasoning_content);
      }
      if (delta.content) {
        answer.content += delta.content;
        entry.append("text", delta.content);
      }
      if (reason === "length") note = " · the context is full";
      // A chunk is about one token, until the server gives the count.
      tokens = chunk.usage?.completion_tokens ?? tokens + 1;
      entry.set("speed", describeSpeed(tokens, waited, secondsSince(start) - waited) + note);
    }
  });
  if (answered && answer.content) conversation.push(question, answer);
}

async function transcribe(file) {
  if (!file || running || !byId("speech-model").value) return;
  addEntry("audio", file.name);
  await respond("transcript", async (entry, signal) => {
    const start = performance.now();
    for await (const event of api.transcribe(byId("speech-model").value, file, signal)) {
      if (event.type === "transcript.text.delta") {
        entry.append("text", event.delta);
        continue;
      }
      const seconds = secondsSince(start);
      const pace = `${(event.duration / seconds).toFixed(1)}× real time`;
      const silence = event.text ? "" : "No speech · ";
      entry.set("speed", `${silence}${event.duration.toFixed(1)} s of audio in ${seconds.toFixed(2)} s · ${pace}`);
    }
  });
}

function greet(greeting, hint) {
  byId("greeting").textContent = greeting;
  byId("hint").textContent = hint;
}

function offer(id, models, capability) {
  const able = models.filter((model) => model.capabilities.includes(capability));
  byId(id).replaceChildren(...able.map((model) => new Option(model.id)));
  byId(id).hidden = able.length === 0;
  return able.length > 0;
}

async function connect(keyWasTyped) {
  let models;
  try {
    models = await api.listModels();
  } catch (error) {
    if (error.status !== 401 && !keyWasTyped) return greet("The server cannot be reached", error.message);
    greet("This server needs its API key", keyWasTyped ? "That key was not accepted." : "It is kept in this tab only.");
    byId("key-form").hidden = false;
    return byId("key").focus();
  }
  const chats = offer("chat-model", models, "chat");
  const transcribes = offer("speech-model", models, "transcription");
  seeing = new Set(models.filter((model) => model.capabilities.includes("vision")).map((model) => model.id));
  const dropHint = "Drop an audio file anywhere to transcribe it.";
  const imageHint = "Paste or drop an image to ask about it.";
  if (chats) greet("Ask anything", [seeing.size > 0 && imageHint, transcribes && dropHint].filter(Boolean).join(" "));
  else if (transcribes) greet("Speech to text", dropHint);
  else greet("No model here can chat or transcribe", "Use them through the API.");
  byId("device").textContent = [...new Set(models.map((model) => model.device))].filter(Boolean).join(" · ");
  byId("key-form").hidden = true;
  byId("composer").hidden = byId("reset").hidden = !chats && !transcribes;
  byId("attach").hidden = !transcribes;
  byId("attach-image").hidden = seeing.size === 0;
  byId("prompt").disabled = byId("send").disabled = !chats;
  byId("prompt").placeholder = chats ? "Write a message" : "Choose an audio file";
  byId("prompt").focus();
}

byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  api.setKey(byId("key").value.trim());
  connect(true);
});
byId("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  const content = byId("prompt").value.trim();
  if ((!content && pictures.length === 0) || running) return;
  byId("prompt").value = "";
  ask(content, pictures);
  showPictures([]);
});
byId("prompt").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("composer").requestSubmit();
});
byId("stop").addEventListener("click", () => running?.abort());
byId("reset").addEventListener("click", () => {
  running?.abort();
  messages = [];
  showPictures([]);
  byId("log").replaceChildren();
  byId("prompt").focus();
});
byId("attach").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", ({ target }) => {
  transcribe(target.files[0]);
  target.value = "";
});

byId("attach-image").addEventListener("click", () => byId("image-file").click());
byId("image-file").addEventListener("change", ({ target }) => {
  attachImages([...target.files]);
  target.value = "";
});
document.addEventListener("paste", (event) => {
  const images = [...event.clipboardData.files].filter(isImage);
  // A word processor offers a picture of the text that was copied, beside that text.
  if (images.length === 0 || (!sees() && event.clipboardData.types.includes("text/plain"))) return;
  if (!event.clipboardData.types.includes("text/plain")) event.preventDefault();
  attachImages(images);
});

const holdsFiles = (event) => event.dataTransfer.types.includes("Files");
document.addEventListener("dragover", (event) => {
  if (!holdsFiles(event)) return;
  event.preventDefault();
  const offersImage = [...event.dataTransfer.items].some(isImage);
  byId("drop").textContent = offersImage ? "Drop to attach" : "Drop to transcribe";
  byId("drop").hidden = offersImage ? !sees() : Boolean(running) || !byId("speech-model").value;
});
document.addEventListener("dragleave", () => (byId("drop").hidden = true));
document.addEventListener("drop", (event) => {
  if (!holdsFiles(event)) return;
  event.preventDefault();
  byId("drop").hidden = true;
  const files = [...event.dataTransfer.files];
  if (files.some(isImage)) attachImages(files.filter(isImage));
  else transcribe(files[0]);
});

connect(false);
