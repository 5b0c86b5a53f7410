// Package budget is the hook that holds a tenant, a user or any other key to a limit of
// tokens, dollars, calls or an amount, across all workers. It reserves; the worker settles.
package budget

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/lang/prices"
	"github.com/hookrail/hookrail/processors/internal/lang/tokens"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
)

// Config is the hook's settings.
type Config struct {
	Unit    ledger.Unit                `yaml:"unit" enum:"tokens,usd,calls,amount" doc:"What is counted. Default: tokens."`
	Limit   prices.Number              `yaml:"limit" doc:"The most that one key may use in a window. With 0, only keys that an operator has funded go on."`
	Amount  string                     `yaml:"amount" doc:"For the unit amount: a CEL expression for the number that the call takes, such as tool.args.amount."`
	Per     string                     `yaml:"per" doc:"A CEL expression whose value is the key, within the tenant. Default: the whole tenant."`
	Window  ledger.Window              `yaml:"window" enum:"minute,hour,day,month,none" doc:"When use starts again, by the UTC calendar. Default: none."`
	Prices  map[string]prices.Settings `yaml:"prices" doc:"For usd: prices of this budget's own, by a model's name or glob. Default: the top-level prices."`
	WarnAt  []float64                  `yaml:"warn_at" doc:"Shares of the limit, such as 0.8. A key that reaches one gets one budget_warning in the audit stream for each window."`
	Message string                     `yaml:"message" doc:"Over the limit, answer with this instead of denying."`

	DefaultOutput *int64        `yaml:"default_output_tokens" doc:"The output to reserve for a call with no max_output_tokens. Default: 4096."`
	HoldFor       time.Duration `yaml:"hold_for" doc:"How long a call may go without its after event before it counts as abandoned. Default: 10m."`
	Abandoned     string        `yaml:"abandoned" enum:"charge,release" doc:"What becomes of an abandoned call's reservation. Default: charge."`
	KeepFor       time.Duration `yaml:"keep_for" doc:"With no window: how long an idle key is remembered, unless an operator has funded it. Default: 400d."`
}

const (
	defaultOutput  = 4096
	maxThresholds  = 16
	defaultHoldFor = 10 * time.Minute
	maxHoldFor     = 7 * 24 * time.Hour
	defaultKeepFor = 400 * 24 * time.Hour
)

// Hook is a budget in a chain.
type Hook struct {
	budget       ledger.Budget
	accounts     *ledger.Ledger
	per, amount  *expr.Program
	perText      string
	prices       prices.List
	sharesPrices bool
	output       int64
	message      string
	timeout      time.Duration
}

// New returns the hook. Use is kept under its name, and apart in shadow mode. It keeps
// to its timeout by itself, so that it can run inline.
func New(config Config, env hooktype.Env) (*Hook, error) {
	h := &Hook{accounts: env.State.Ledger, perText: config.Per, timeout: env.Timeout, message: config.Message, output: *cmp.Or(config.DefaultOutput, new(int64(defaultOutput)))}
	h.budget = ledger.Budget{
		Hook: env.Name, Shadow: env.Shadow, Unit: cmp.Or(config.Unit, ledger.Tokens), Window: cmp.Or(config.Window, ledger.NoWindow),
		HoldFor: cmp.Or(config.HoldFor, defaultHoldFor), Release: config.Abandoned == "release", KeepFor: cmp.Or(config.KeepFor, defaultKeepFor),
	}
	h.budget.Points = h.Points()
	switch inDollars := h.budget.Unit == ledger.USD; {
	case config.Limit == "":
		return nil, errors.New("limit is required")
	case inDollars && len(config.Prices) == 0 && env.Prices.IsEmpty():
		return nil, errors.New("a budget in usd needs prices: its own, or prices or prices_file at the top level")
	case len(config.WarnAt) > maxThresholds || slices.ContainsFunc(config.WarnAt, isNoShare):
		return nil, fmt.Errorf("warn_at takes up to %d shares of the limit, each above 0 and at most 1, such as 0.8", maxThresholds)
	case !inDollars && len(config.Prices) > 0:
		return nil, errors.New("prices count only with unit: usd")
	case (h.budget.Unit == ledger.Amount) != (config.Amount != ""):
		return nil, errors.New("unit: amount and the setting amount go together")
	case h.output < 0:
		return nil, errors.New("default_output_tokens must be 0 or more")
	case h.budget.HoldFor > maxHoldFor:
		return nil, errors.New("hold_for can be 7d at most")
	case config.KeepFor != 0 && h.budget.Window != ledger.NoWindow:
		return nil, errors.New("keep_for counts only with no window")
	}
	var err error
	if h.budget.Limit, err = h.budget.Unit.Parse(string(config.Limit)); err != nil {
		return nil, fmt.Errorf("limit: %w", err)
	}
	if h.sharesPrices = len(config.Prices) == 0; h.sharesPrices {
		h.prices = env.Prices
	} else if h.prices, err = prices.NewList(config.Prices, nil); err != nil {
		return nil, err
	}
	if !env.Shadow {
		h.budget.WarnAt = config.WarnAt
	}
	if config.Per != "" {
		if h.per, err = expr.Compile(config.Per); err != nil {
			return nil, fmt.Errorf("per: %w", err)
		}
	}
	if config.Amount != "" {
		if h.amount, err = expr.Compile(config.Amount); err != nil {
			return nil, fmt.Errorf("amount: %w", err)
		}
	}
	return h, nil
}

func isNoShare(share float64) bool { return math.IsNaN(share) || share <= 0 || share > 1 }

// countsUsage is false for the units whose cost is known before the call.
func (h *Hook) countsUsage() bool {
	return h.budget.Unit != ledger.Calls && h.budget.Unit != ledger.Amount
}

// Points is before_model, and for calls and amounts also before_tool.
func (h *Hook) Points() []bus.Point {
	if !h.countsUsage() {
		return []bus.Point{bus.BeforeModel, bus.BeforeTool}
	}
	return []bus.Point{bus.BeforeModel}
}

// Run reserves the most that the call is expected to use.
func (h *Hook) Run(ctx context.Context, event *bus.Event) (outcome processors.Outcome, _ error) {
	if event.CallID == "" && (h.countsUsage() || h.budget.Release) {
		return hooktype.Invalid("a budget needs call_id to settle the call"), nil
	}
	claim, err := h.claim(ctx, event)
	if err != nil {
		return processors.Outcome{}, err
	}
	undo, refusal, err := h.accounts.Reserve(ctx, event, claim)
	switch {
	case err != nil:
		return hooktype.Failed(err)
	case refusal == nil:
		outcome.Undo = undo
	case h.message != "":
		outcome = processors.Outcome{Verdict: bus.Handled, Output: bus.String(h.message), Reason: h.reason(refusal, event)}
	default:
		outcome = processors.Outcome{Verdict: bus.Deny, Code: bus.CodeBudget, Reason: h.reason(refusal, event)}
	}
	if event.Model.ContextTokens <= 0 {
		outcome.EstimatedTokens = claim.Usage.InputTokens
	}
	return outcome, nil
}

func (h *Hook) claim(ctx context.Context, event *bus.Event) (ledger.Claim, error) {
	claim := ledger.Claim{Budget: &h.budget, Deadline: time.Now().Add(h.timeout)}
	if !event.Expires.IsZero() && event.Expires.Before(claim.Deadline) {
		claim.Deadline = event.Expires
	}
	var err error
	if h.per != nil {
		claim.Key, err = h.per.Key(ctx, event, "the budget's `per` key")
	}
	if err == nil && h.amount != nil {
		claim.Amount, err = h.amountOf(ctx, event)
	}
	if err != nil || !h.countsUsage() {
		return claim, err
	}
	model := &event.Model
	claim.Usage = bus.Usage{InputTokens: model.ContextTokens, OutputTokens: model.MaxOutputTokens}
	if model.ContextTokens <= 0 && len(model.Prompt) > 0 {
		claim.Usage.InputTokens = tokens.Estimate(model.Prompt)
	}
	if model.MaxOutputTokens <= 0 {
		claim.Usage.OutputTokens = h.output
	}
	if h.budget.Unit != ledger.USD {
		return claim, nil
	}
	switch claim.Price, claim.Recorded = h.prices.Find(model.Name), h.sharesPrices; {
	case claim.Price != nil:
		return claim, nil
	case h.sharesPrices:
		return claim, processors.Failf("the model %.100q has no price in `prices` or `prices_file`", model.Name)
	}
	return claim, processors.Failf("the model %.100q has no price in the budget's `prices`", model.Name)
}

func (h *Hook) reason(refusal *ledger.Refusal, event *bus.Event) string {
	b := &refusal.Account
	reason := fmt.Sprintf("Budget %s has %s of %s left, and this call needs %s.",
		b.Hook, b.Unit.Format(refusal.Left), b.Unit.Describe(b.Ceiling()), b.Unit.Format(refusal.Needed))
	if h.countsUsage() && event.Model.MaxOutputTokens <= 0 && h.output > 0 && refusal.Left > 0 {
		reason += fmt.Sprintf(" That allows for %d output tokens, as the call sets no maximum.", h.output)
	}
	if b.Reopens().IsZero() {
		return reason + " It does not reopen; an operator can top it up."
	}
	return reason + " It reopens at " + b.Reopens().Format(time.RFC3339) + "."
}

// amountOf goes by the digits that were sent, with no floating point on the way.
func (h *Hook) amountOf(ctx context.Context, event *bus.Event) (int64, error) {
	value, err := h.amount.JSON(ctx, event)
	if err != nil {
		return 0, err
	}
	exact, isNumber := new(big.Rat).SetString(string(value))
	if !isNumber {
		return 0, processors.Failf("the budget's `amount` is not a number")
	}
	digits, _ := exact.FloatPrec()
	amount, err := ledger.Amount.Parse(exact.FloatString(digits))
	if err != nil {
		return 0, processors.Failf("the budget's `amount` is refused: %w", err)
	}
	return amount, nil
}
