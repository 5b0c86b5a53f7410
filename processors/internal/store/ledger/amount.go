package ledger

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/prices"
)

// Unit is what a budget counts.
type Unit string

// The units. Amounts of USD are whole billionths of a dollar, and those of Amount whole millionths.
const (
	Tokens Unit = "tokens"
	USD    Unit = "usd"
	Calls  Unit = "calls"
	Amount Unit = "amount"
)

const (
	dollarDigits = 9
	amountDigits = 6
	// maxAmount is a billion dollars. Sums of a few such amounts cannot overflow.
	maxAmount = 1_000_000_000_000_000_000
)

// Parse reads an amount as people write it: dollars or an amount such as 12.50, or a whole number of tokens or calls.
func (u Unit) Parse(text string) (int64, error) {
	switch u {
	case USD:
		return parseDecimal(strings.TrimPrefix(strings.TrimSpace(text), "$"), dollarDigits)
	case Amount:
		return parseDecimal(text, amountDigits)
	}
	return parseDecimal(text, 0)
}

// Format is the reverse of Parse.
func (u Unit) Format(amount int64) string {
	if u == Amount {
		return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%06d", amount/1e6, amount%1e6), "0"), ".")
	}
	if u != USD {
		return strconv.FormatInt(amount, 10)
	}
	fraction := strings.TrimRight(fmt.Sprintf("%09d", amount%1e9), "0")
	return fmt.Sprintf("%d.%s", amount/1e9, fraction+"00"[min(2, len(fraction)):])
}

// Describe is Format with the unit's name, for a sentence.
func (u Unit) Describe(amount int64) string {
	if u == Amount {
		return u.Format(amount)
	}
	return u.Format(amount) + " " + string(u)
}

// parseDecimal returns text times 10^digits, with no floating point on the way.
func parseDecimal(text string, digits int) (int64, error) {
	whole, fraction, _ := strings.Cut(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), ".")
	if all := whole + fraction; all == "" || strings.Trim(all, "0123456789") != "" {
		return 0, errors.New("it must be a number of 0 or more, in plain digits")
	}
	if fraction = strings.TrimRight(fraction, "0"); len(fraction) > digits {
		if digits == 0 {
			return 0, errors.New("it must be a whole number")
		}
		return 0, fmt.Errorf("it can have %d decimal places at most", digits)
	}
	amount, err := strconv.ParseInt("0"+whole+fraction+strings.Repeat("0", digits-len(fraction)), 10, 64)
	if err != nil || amount > maxAmount {
		return 0, errors.New("it is too large")
	}
	return amount, nil
}

// plus saturates, so that no claimed usage can wrap a total round to below its limit.
func plus(a, b int64) int64 {
	if a > math.MaxInt64-b {
		return math.MaxInt64
	}
	return a + b
}

// cost returns what a call with this usage takes from a budget.
func (u Unit) cost(usage bus.Usage, price prices.Price) int64 {
	switch u {
	case Calls:
		return 1
	case USD:
		return int64(price.Cost(usage))
	}
	// A caller that counts cached tokens beside the input, and not in it, still pays for them.
	input := max(usage.InputTokens, plus(max(usage.CachedInputTokens, 0), max(usage.CacheWriteTokens, usage.CacheWrite1hTokens, 0)))
	return min(plus(input, max(usage.OutputTokens, 0)), maxAmount+1)
}

// Window is the stretch of the UTC calendar after which a budget starts again.
type Window string

// The windows. With NoWindow a budget never starts again, which suits prepaid credits.
const (
	NoWindow Window = "none"
	Minute   Window = "minute"
	Hour     Window = "hour"
	Day      Window = "day"
	Month    Window = "month"
)

// end returns when the window that holds now closes, or the zero time.
func (w Window) end(now time.Time) time.Time {
	now = now.UTC()
	switch w {
	case Minute:
		return now.Truncate(time.Minute).Add(time.Minute)
	case Hour:
		return now.Truncate(time.Hour).Add(time.Hour)
	case Day:
		return time.Date(now.Year(), now.Month(), now.Day()+1, 0, 0, 0, 0, time.UTC)
	case Month:
		return time.Date(now.Year(), now.Month()+1, 1, 0, 0, 0, 0, time.UTC)
	}
	return time.Time{}
}
