export interface ToolCall {
  name: string;
  args: any;
  output: string;
}

/** One request to the model, parsed for step functions. */
export interface Turn {
  role: string;
  model: string;
  body: any;
  instructions: string;
  tools: string[];
  /** The user messages. `task` is the first, `message` is the last, and `text` is their concatenation. */
  messages: string[];
  task: string;
  message: string;
  text: string;
  /** The URLs of the images in the user messages. */
  images: string[];
  calls: ToolCall[];
  /** The tool calls after the last user message. */
  recent: ToolCall[];
  /** The JSON schema of the answer. */
  schema: any;
}

export const getInputItems = (body): any[] =>
  typeof body.input === "string" ? [{ role: "user", content: body.input }] : (body.input ?? []);

export function parseTurn(body): Turn {
  const input = getInputItems(body);
  const messages = input.filter((item) => item.role === "user").map((item) => extractText(item.content));
  return {
    role: body.tool_choice === "none" ? "compact" : (/^([\w/-]+):/.exec(body.prompt_cache_key ?? "")?.[1] ?? "codex"),
    model: body.model,
    body,
    instructions: body.instructions ?? "",
    tools: listTools(body).map((tool) => tool.name ?? tool.type),
    messages,
    task: messages[0] ?? "",
    message: messages.at(-1) ?? "",
    text: messages.join("\n\n"),
    images: listImageUrls(input),
    calls: listToolCalls(input),
    recent: listToolCalls(input.slice(input.findLastIndex((item) => item.role === "user") + 1)),
    schema: getToolParameters(body, "finish") ?? body.text?.format?.schema,
  };
}

export const listImageUrls = (input: any[]): string[] =>
  input.flatMap(({ content }) => (Array.isArray(content) ? content : [])).flatMap((part) => part.image_url ?? []);

/** Tools can also be declared in an input item, and nested in namespaces. */
const listTools = (body): any[] =>
  [body, ...getInputItems(body)].flatMap(({ tools = [] }) => tools).flatMap((tool) => tool.tools ?? tool);

export const findTool = (body, name: string) => listTools(body).find((tool) => tool.name === name);

export const getToolParameters = (body, name: string) => findTool(body, name)?.parameters;

/** Returns the content of the first fenced block of `language` in `text`. */
export function extractFencedBlock(text: string, language: string): string | undefined {
  const pattern = new RegExp(String.raw`(\`{3,})${language}[ \t]*\r?\n([\s\S]*?)\r?\n[ \t]*\1`);
  return pattern.exec(text)?.[2].replaceAll("\r\n", "\n");
}

export const extractShellBlock = (text: string) => extractFencedBlock(text, "sh");

const extractText = (content): string =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("\n");

function listToolCalls(input: any[]): ToolCall[] {
  const outputs = new Map(input.filter((item) => "output" in item).map((item) => [item.call_id, item.output]));
  return input
    .filter((item) => item.type === "function_call" || item.type === "custom_tool_call")
    .map((item) => ({
      name: item.name,
      args: item.input ?? parseArguments(item.arguments),
      output: extractText(outputs.get(item.call_id)),
    }));
}

function parseArguments(json: string) {
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}
