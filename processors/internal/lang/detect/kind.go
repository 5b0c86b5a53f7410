package detect

import (
	"fmt"
	"slices"
	"strings"
)

// Kind names a sort of sensitive value.
type Kind string

// Personal data.
const (
	Email Kind = "email"
	IBAN  Kind = "iban"
	Card  Kind = "card"
	SSN   Kind = "ssn"
	IPv6  Kind = "ipv6"
	IPv4  Kind = "ipv4"
	Phone Kind = "phone"
)

// Secrets.
const (
	PrivateKey   Kind = "private_key"
	AnthropicKey Kind = "anthropic_key"
	OpenAIKey    Kind = "openai_key"
	AWSKey       Kind = "aws_key"
	GoogleKey    Kind = "google_key"
	AzureKey     Kind = "azure_key"
	GitHubToken  Kind = "github_token"
	GitLabToken  Kind = "gitlab_token"
	SlackToken   Kind = "slack_token"
	StripeKey    Kind = "stripe_key"
	APIKey       Kind = "api_key"
	JWT          Kind = "jwt"
	BearerToken  Kind = "bearer_token"
	URLPassword  Kind = "url_password"
	NamedSecret  Kind = "named_secret"
	RandomString Kind = "random_string"
)

// Pattern is the kind of whatever one of Options.Patterns matches.
const Pattern Kind = "pattern"

var (
	personalKinds = []Kind{Email, IBAN, Card, SSN, IPv6, IPv4, Phone}
	secretKinds   = []Kind{
		PrivateKey, AnthropicKey, OpenAIKey, AWSKey, GoogleKey, AzureKey, GitHubToken, GitLabToken, SlackToken,
		StripeKey, APIKey, JWT, BearerToken, URLPassword, NamedSecret, RandomString,
	}
)

// Kinds lists the built-in kinds, personal data first. Pattern is not among them.
func Kinds() []Kind { return slices.Concat(personalKinds, secretKinds) }

// kindsNamed resolves one entry of Options.Detect.
func kindsNamed(name string) ([]Kind, error) {
	kind := Kind(strings.ToLower(strings.TrimSpace(name)))
	switch {
	case kind == "pii":
		return personalKinds, nil
	case kind == "secrets":
		return secretKinds, nil
	case slices.Contains(Kinds(), kind):
		return []Kind{kind}, nil
	}
	return nil, fmt.Errorf("unknown kind %q: the groups are pii and secrets, and the kinds are %v", name, Kinds())
}

// vagueness picks the kind of a value that matched twice: the one that says more about it wins.
func (k Kind) vagueness() int {
	return slices.Index([]Kind{Phone, BearerToken, URLPassword, NamedSecret, RandomString}, k)
}
