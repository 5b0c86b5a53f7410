// Streams one reply from each base URL with the official SDK's own accumulator, and prints a line of JSON for each.
// Usage: node stream.mjs chat|responses|messages URL...
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

const [api, ...urls] = process.argv.slice(2);
const apiKey = "made-up";
const model = "m-1";
const messages = [{ role: "user", content: "hi" }];

const apis = {
  async chat(url, take) {
    const stream = new OpenAI({ apiKey, baseURL: `${url}/v1` }).chat.completions.stream({ model, messages });
    const { message } = (await stream.on("content", take).finalChatCompletion()).choices[0];
    return { text: message.content, calls: (message.tool_calls ?? []).map((call) => call.function.name) };
  },
  async responses(url, take) {
    const stream = new OpenAI({ apiKey, baseURL: `${url}/v1` }).responses.stream({ model, input: messages });
    const { output } = await stream.on("response.output_text.delta", (event) => take(event.delta)).finalResponse();
    const text = output.flatMap((item) => item.content ?? []).map((part) => part.text).join("");
    return { text, calls: output.filter((item) => item.type === "function_call").map((item) => item.name) };
  },
  async messages(url, take) {
    const stream = new Anthropic({ apiKey, baseURL: url }).messages.stream({ model, messages, max_tokens: 20 });
    const { content } = await stream.on("text", take).finalMessage();
    return { text: content.map((block) => block.text ?? "").join(""), calls: content.flatMap((block) => block.name ?? []) };
  },
};

for (const url of urls) {
  const arrivals = [];
  const start = performance.now();
  const reply = await apis[api](url, (text) => arrivals.push({ ms: performance.now() - start, text })).catch((error) => ({ error: error.message }));
  console.log(JSON.stringify({ ...reply, arrivals }));
}
