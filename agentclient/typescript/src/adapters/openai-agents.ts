// The adapter for OpenAI Agents.
import { type Agent, type FunctionTool, type Handoff, type Tool, getHandoff } from "@openai/agents";

import { Denied, Paused } from "../errors.js";
import type { Hookrail } from "../hookrail.js";
import { stringify } from "../json.js";
import { type ModelOptions, governModel } from "./openai-agents-model.js";
import { type GovernOptions as ToolOptions, ToolGate } from "./tool-gate.js";

export interface GovernOptions extends ToolOptions, ModelOptions {}

const originals = new WeakMap<Agent, Agent>();

/** Returns a copy of the agent with its model, tools and handoffs behind the hooks, and so every agent that it can hand off to. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the SDK's own way to say "an agent with any context and output"
export function govern<A extends Agent<any, any>>(hooks: Hookrail, agent: A, options: GovernOptions = {}): A {
  return new Governor(hooks, options).agent(agent) as A;
}

class Governor {
  readonly #agents = new Map<Agent, Agent>();
  readonly #tools = new WeakMap<Tool, Tool>();
  readonly #handoffs = new WeakSet<Handoff>();
  readonly #gate: ToolGate;

  constructor(
    private readonly hooks: Hookrail,
    private readonly options: GovernOptions,
  ) {
    this.#gate = new ToolGate(hooks.client, options);
  }

  agent(given: Agent): Agent {
    const agent = originals.get(given) ?? given;
    const known = this.#agents.get(agent);
    if (known) return known;
    // Agent.clone would drop a subclass and the listeners.
    const copy = Object.assign(Object.create(Object.getPrototypeOf(agent) as object) as Agent, agent);
    this.#agents.set(agent, copy);
    originals.set(copy, agent);
    copy.model = governModel(this.hooks.client, agent, this.options);
    copy.handoffs = agent.handoffs.map((handoff) => this.#handoff(copy, getHandoff(handoff) as Handoff));
    for (const tool of agent.tools) this.#tool(tool);
    // Wrapped as the runner lists them, which takes in MCP servers' tools and those that are added later.
    copy.getAllTools = async (...args) => (await agent.getAllTools.apply(copy, args)).map((tool) => this.#tool(tool));
    copy.getEnabledHandoffs = async (...args) =>
      (await agent.getEnabledHandoffs.apply(copy, args)).map((handoff) => this.#handoff(copy, handoff as Handoff));
    copy.clone = (config) => govern(this.hooks, agent.clone({ tools: copy.tools, ...config }), this.options);
    return copy;
  }

  #tool(tool: Tool): Tool {
    if (tool.type === "hosted_tool" || (tool.type === "shell" && !tool.shell)) return tool;
    if (tool.type !== "function")
      throw new TypeError(`Hookrail cannot govern a tool of the type ${tool.type}; offer it as a function tool`);
    const governed = this.#tools.get(tool) ?? this.#functionTool(tool);
    this.#tools.set(tool, governed);
    return governed;
  }

  #functionTool(tool: FunctionTool): FunctionTool {
    const { name } = tool;
    return {
      ...tool,
      needsApproval: async (context, args, callId = "") =>
        (await tool.needsApproval(context, args, callId)) || this.#gate.check({ scope: context, callId, tool: { name, args } }),
      invoke: async (context, input, details) => {
        const args: unknown = JSON.parse(input);
        const request = { scope: context, callId: details?.toolCall?.callId ?? "", tool: { name, args } };
        try {
          return await this.#gate.run(
            request,
            (checked) => tool.invoke(context, stringify(checked) === stringify(args) ? input : stringify(checked), details),
            details?.signal,
          );
        } catch (error) {
          // What a tool throws ends the run, and the model should read these.
          if (error instanceof Denied) return error.reason;
          if (error instanceof Paused) return error.message;
          throw error;
        }
      },
    };
  }

  #handoff(from: Agent, handoff: Handoff): Handoff {
    if (this.#handoffs.has(handoff)) return handoff;
    const governed = handoff.clone({
      agent: this.agent(handoff.agent),
      agentName: handoff.agentName,
      onInvokeHandoff: (context, input) => {
        const asked = { from: from.name, target: handoff.agentName, context: parseInput(input) };
        return this.hooks.handoff(asked, async (checked) => {
          const offered = (originals.get(from) ?? from).handoffs.map(getHandoff);
          const chosen = checked.target === asked.target ? handoff : offered.find(({ agentName }) => agentName === checked.target);
          if (!chosen) throw new Denied({ code: "hook_error", reason: "A hook chose a target that this agent cannot hand off to." });
          return this.agent(await chosen.onInvokeHandoff(context, checked.context === asked.context ? input : stringify(checked.context)));
        });
      },
    });
    this.#handoffs.add(governed);
    return governed;
  }
}

/** A handoff with no input type ignores its input, which may then be anything. */
function parseInput(input: string): unknown {
  try {
    return JSON.parse(input);
  } catch {
    return input;
  }
}
