package modelapi

import (
	"context"
	"errors"
	"fmt"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/hookrail/hookrail/agentclient/modelapi"
	"github.com/hookrail/hookrail/bus"
)

const madeUpKey = "made-up-" + "provider-key"

// ask is a conversation in which every part holds the same text.
type ask struct {
	target
	user, text string
}

// seen is a reply as an SDK gives it to its user.
type seen struct {
	text string
	// calls are "id name arguments".
	calls []string
	// final is true if the reply says that it is the last word.
	final bool
}

var sdkCalls = []struct {
	name string
	call func(context.Context, ask) (seen, error)
}{
	{"chat", chatPlain}, {"chat-streamed", chatStreamed},
	{"responses", responsesPlain}, {"responses-streamed", responsesStreamed},
	{"messages", messagesPlain}, {"messages-streamed", messagesStreamed},
}

func (a ask) run() string { return fmt.Sprintf(`{"user":%q}`, a.user) }

func (a ask) openAI() *openai.Client {
	return new(openai.NewClient(option.WithBaseURL(a.url+"/v1"), option.WithHTTPClient(a.client),
		option.WithAPIKey(madeUpKey), option.WithHeader(modelapi.RunHeader, a.run())))
}

func (a ask) anthropic() *anthropic.Client {
	return new(anthropic.NewClient(anthropicoption.WithBaseURL(a.url), anthropicoption.WithHTTPClient(a.client),
		anthropicoption.WithAPIKey(madeUpKey), anthropicoption.WithHeader(modelapi.RunHeader, a.run())))
}

func (a ask) chat() openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{Model: "m-1", MaxCompletionTokens: openai.Int(20), Messages: []openai.ChatCompletionMessageParamUnion{
		openai.SystemMessage(a.text), openai.UserMessage(a.text), openai.ToolMessage(a.text, "call_0"),
	}}
}

func chatPlain(ctx context.Context, a ask) (seen, error) {
	reply, err := a.openAI().Chat.Completions.New(ctx, a.chat())
	if err != nil {
		return seen{}, err
	}
	choice := reply.Choices[0]
	s := seen{text: choice.Message.Content, final: choice.FinishReason == "stop"}
	for _, call := range choice.Message.ToolCalls {
		s.calls = append(s.calls, call.ID+" "+call.Function.Name+" "+call.Function.Arguments)
	}
	return s, nil
}

func chatStreamed(ctx context.Context, a ask) (seen, error) {
	stream := a.openAI().Chat.Completions.NewStreaming(ctx, a.chat())
	defer func() { _ = stream.Close() }()
	var s seen
	var sum openai.ChatCompletionAccumulator
	for stream.Next() {
		if chunk := stream.Current(); !sum.AddChunk(chunk) || chunk.Usage.TotalTokens != 0 {
			return s, errors.New("a chunk does not add up, or holds usage that was not asked for")
		}
		if call, ok := sum.JustFinishedToolCall(); ok {
			s.calls = append(s.calls, call.ID+" "+call.Name+" "+call.Arguments)
		}
	}
	if stream.Err() != nil {
		return s, stream.Err()
	}
	s.text, s.final = sum.Choices[0].Message.Content, sum.Choices[0].FinishReason == "stop"
	return s, nil
}

func (a ask) responses() responses.ResponseNewParams {
	output := &responses.ResponseInputItemFunctionCallOutputParam{}
	output.Output.OfString = openai.String(a.text)
	return responses.ResponseNewParams{
		Model: "m-1", MaxOutputTokens: openai.Int(20), Instructions: openai.String(a.text),
		Input: responses.ResponseNewParamsInputUnion{OfInputItemList: responses.ResponseInputParam{
			responses.ResponseInputItemParamOfMessage(a.text, responses.EasyInputMessageRoleUser), {OfFunctionCallOutput: output},
		}},
	}
}

func seenInResponse(reply *responses.Response) seen {
	s := seen{text: reply.OutputText()}
	for _, item := range reply.Output {
		if item.Type == "function_call" {
			call := item.AsFunctionCall()
			s.calls = append(s.calls, call.CallID+" "+call.Name+" "+call.Arguments)
		}
	}
	s.final = reply.Status == responses.ResponseStatusCompleted && s.calls == nil
	return s
}

func responsesPlain(ctx context.Context, a ask) (seen, error) {
	reply, err := a.openAI().Responses.New(ctx, a.responses())
	if err != nil {
		return seen{}, err
	}
	return seenInResponse(reply), nil
}

func responsesStreamed(ctx context.Context, a ask) (seen, error) {
	stream := a.openAI().Responses.NewStreaming(ctx, a.responses())
	defer func() { _ = stream.Close() }()
	var deltas, last seen
	sequence := int64(-1)
	for stream.Next() {
		if stream.Current().SequenceNumber <= sequence {
			return last, errors.New("an event is out of sequence")
		}
		sequence = stream.Current().SequenceNumber
		switch event := stream.Current().AsAny().(type) {
		case responses.ResponseOutputItemAddedEvent:
			if call := event.Item.AsFunctionCall(); event.Item.Type == "function_call" {
				deltas.calls = append(deltas.calls, call.CallID+" "+call.Name+" "+call.Arguments)
			}
		case responses.ResponseFunctionCallArgumentsDeltaEvent:
			deltas.calls[len(deltas.calls)-1] += event.Delta
		case responses.ResponseTextDeltaEvent:
			deltas.text += event.Delta
		case responses.ResponseCompletedEvent:
			last = seenInResponse(&event.Response)
		}
	}
	if deltas.final = last.final; stream.Err() == nil && fmt.Sprint(deltas) != fmt.Sprint(last) {
		return last, fmt.Errorf("the deltas give %v, and the last event %v", deltas, last)
	}
	return last, stream.Err()
}

func (a ask) messages() anthropic.MessageNewParams {
	return anthropic.MessageNewParams{Model: "m-1", MaxTokens: 20, System: []anthropic.TextBlockParam{{Text: a.text}}, Messages: []anthropic.MessageParam{
		anthropic.NewUserMessage(anthropic.NewToolResultBlock("call_0", a.text, false), anthropic.NewTextBlock(a.text)),
	}}
}

func seenInMessage(reply *anthropic.Message) seen {
	s := seen{final: reply.StopReason == anthropic.StopReasonEndTurn}
	for _, block := range reply.Content {
		switch block := block.AsAny().(type) {
		case anthropic.TextBlock:
			s.text += block.Text
		case anthropic.ToolUseBlock:
			s.calls = append(s.calls, block.ID+" "+block.Name+" "+string(bus.Compact(block.Input)))
		}
	}
	return s
}

func messagesPlain(ctx context.Context, a ask) (seen, error) {
	reply, err := a.anthropic().Messages.New(ctx, a.messages())
	if err != nil {
		return seen{}, err
	}
	return seenInMessage(reply), nil
}

func messagesStreamed(ctx context.Context, a ask) (seen, error) {
	stream := a.anthropic().Messages.NewStreaming(ctx, a.messages())
	defer func() { _ = stream.Close() }()
	var sum anthropic.Message
	for stream.Next() {
		if err := sum.Accumulate(stream.Current()); err != nil {
			return seen{}, err
		}
	}
	return seenInMessage(&sum), stream.Err()
}

// apiError returns the status, the type and the message of an SDK's own error.
func apiError(err error) (status int, kind, message string) {
	if e, ok := errors.AsType[*openai.Error](err); ok {
		return e.StatusCode, e.Type, e.Message
	}
	if e, ok := errors.AsType[*anthropic.Error](err); ok {
		return e.StatusCode, string(e.Type()), e.Error()
	}
	return 0, "", fmt.Sprint(err)
}

// sdkStreams hand each piece of a reply's text to a function as it arrives.
var sdkStreams = []struct {
	name   string
	stream func(ctx context.Context, a ask, take func(string)) error
}{
	{"chat", func(ctx context.Context, a ask, take func(string)) error {
		stream := a.openAI().Chat.Completions.NewStreaming(ctx, a.chat())
		for stream.Next() {
			for _, choice := range stream.Current().Choices {
				take(choice.Delta.Content)
			}
		}
		return errors.Join(stream.Err(), stream.Close())
	}},
	{"responses", func(ctx context.Context, a ask, take func(string)) error {
		stream := a.openAI().Responses.NewStreaming(ctx, a.responses())
		for stream.Next() {
			if event := stream.Current(); event.Type == "response.output_text.delta" {
				take(event.Delta)
			}
		}
		return errors.Join(stream.Err(), stream.Close())
	}},
	{"messages", func(ctx context.Context, a ask, take func(string)) error {
		stream := a.anthropic().Messages.NewStreaming(ctx, a.messages())
		for stream.Next() {
			take(stream.Current().Delta.Text)
		}
		return errors.Join(stream.Err(), stream.Close())
	}},
}
