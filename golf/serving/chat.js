const byId = (id) => document.getElementById(id);
const messages = [];

async function post(route, body) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${byId("key").value}` };
  const response = await fetch(`v1/${route}`, { method: "POST", headers, body: JSON.stringify(body) });
  if (response.status === 401) byId("key").hidden = false;
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

async function* chunksOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = "", part; !(part = await reader.read()).done; ) {
    const events = (unread + part.value).split("\n\n");
    unread = events.pop();
    for (const event of events) {
      if (event === "data: [DONE]") return;
      yield JSON.parse(event.slice("data: ".length));
    }
  }
  throw new Error("The reply broke off.");
}

function addTurn(role, text) {
  const turn = Object.assign(document.createElement("div"), { className: `turn ${role}`, textContent: text });
  return byId("turns").appendChild(turn);
}

function addFeedback(id, reply) {
  const box = byId("turns").appendChild(byId("feedback").content.firstElementChild.cloneNode(true));
  const part = (name) => box.querySelector(`.${name}`);
  async function send(feedback) {
    part("status").textContent = "";
    try {
      await post("feedback", { id, ...feedback });
      part("status").textContent = "Saved.";
      if (feedback.rating) ["up", "down"].forEach((one) => part(one).setAttribute("aria-pressed", one === feedback.rating));
    } catch (error) {
      part("status").textContent = `Not saved: ${error.message}`;
    }
  }
  part("correction").value = reply;
  for (const rating of ["up", "down"]) part(rating).onclick = () => send({ rating });
  part("save").onclick = () => {
    const edited = part("correction").value.trim();
    send({ comment: part("comment").value.trim() || null, correction: edited === reply ? null : edited });
  };
}

byId("ask").onsubmit = async (event) => {
  event.preventDefault();
  const asked = { role: "user", content: byId("message").value.trim() };
  if (!asked.content || byId("send").disabled) return;
  const [question, answer] = [addTurn("user", asked.content), addTurn("assistant", "")];
  [byId("send").disabled, byId("message").value, byId("trouble").textContent] = [true, "", ""];
  try {
    let id;
    for await (const chunk of chunksOf(await post("chat/completions", { messages: [...messages, asked], stream: true }))) {
      id = chunk.id;
      answer.textContent += chunk.choices[0].delta.content ?? "";
      window.scrollTo(0, document.body.scrollHeight);
    }
    messages.push(asked, { role: "assistant", content: answer.textContent });
    addFeedback(id, answer.textContent);
  } catch (error) {
    [question, answer].forEach((turn) => turn.remove());
    [byId("message").value, byId("trouble").textContent] = [asked.content, error.message];
  }
  byId("send").disabled = false;
};

byId("message").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("ask").requestSubmit();
};
