package bus

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// USD is an amount of 0 or more in whole billionths of a dollar. In JSON it is
// an exact decimal number of dollars, such as 0.004215.
type USD int64

const usdDigits = 9

// Plus returns the sum, or the largest amount if the sum would overflow.
func (a USD) Plus(b USD) USD { return min(a, math.MaxInt64-b) + b }

// String returns the dollars in plain digits, with no trailing zeros.
func (a USD) String() string {
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%09d", a/1e9, a%1e9), "0"), ".")
}

// MarshalJSON writes the number that String returns.
func (a USD) MarshalJSON() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalJSON reads dollars with no loss, also with the exponent that other programs give small numbers.
func (a *USD) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	number, exponent, hasExponent := strings.Cut(strings.ToLower(string(text)), "e")
	whole, fraction, _ := strings.Cut(number, ".")
	fraction = strings.TrimRight(fraction, "0")
	zeros := usdDigits - len(fraction)
	if hasExponent {
		shift, err := strconv.ParseInt(exponent, 10, 8)
		if err != nil {
			return errNotUSD
		}
		zeros += int(shift)
	}
	amount, err := strconv.ParseUint(whole+fraction+strings.Repeat("0", max(zeros, 0)), 10, 63)
	if err != nil || zeros < 0 {
		return errNotUSD
	}
	*a = USD(amount)
	return nil
}

var errNotUSD = errors.New("dollars must be a number of 0 or more, with nine decimal places at most")
