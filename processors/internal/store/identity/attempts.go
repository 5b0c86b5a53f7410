package identity

import "slices"

// Attempts names the requests for one event that rely on a reservation or an approval.
// Each takes back only itself, as the caller may have acted on another's answer.
type Attempts []string

const (
	maxAttempts = 16
	// countless stands for attempts past maxAttempts. Nothing takes it back.
	countless = "*"
)

func (a Attempts) With(attempt string) Attempts {
	if len(a) >= maxAttempts && !slices.Contains(a, attempt) {
		attempt = countless
	}
	if slices.Contains(a, attempt) {
		return a
	}
	return append(slices.Clip(a), attempt)
}

func (a Attempts) Without(attempt string) Attempts {
	return slices.DeleteFunc(slices.Clone(a), func(other string) bool { return other == attempt })
}
