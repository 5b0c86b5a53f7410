package detect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/processors/internal/lang/detect/people"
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

// Labelled values. The group people is found only on request.
const (
	Person    = Kind(people.Person)
	Address   = Kind(people.Address)
	BirthDate = Kind(people.BirthDate)
	// Field is the kind of the values of Options.Fields.
	Field = Kind(people.Own)
)

// Pattern is the kind of whatever one of Options.Patterns matches.
const Pattern Kind = "pattern"

var (
	personalKinds = []Kind{Email, IBAN, Card, SSN, IPv6, IPv4, Phone}
	peopleKinds   = []Kind{Person, Address, BirthDate}
	secretKinds   = []Kind{
		PrivateKey, AnthropicKey, OpenAIKey, AWSKey, GoogleKey, AzureKey, GitHubToken, GitLabToken, SlackToken,
		StripeKey, APIKey, JWT, BearerToken, URLPassword, NamedSecret, RandomString,
	}
)

// Kinds lists the kinds that are on by default, personal data first.
func Kinds() []Kind { return slices.Concat(personalKinds, secretKinds) }

// kindsNamed resolves one entry of Options.Detect.
func kindsNamed(name string) ([]Kind, error) {
	kind := Kind(strings.ToLower(strings.TrimSpace(name)))
	switch {
	case kind == "pii":
		return personalKinds, nil
	case kind == "secrets":
		return secretKinds, nil
	case kind == "people":
		return peopleKinds, nil
	case slices.Contains(Kinds(), kind), slices.Contains(peopleKinds, kind):
		return []Kind{kind}, nil
	}
	return nil, fmt.Errorf("unknown kind %q: the groups are pii, secrets and people, and the kinds are %v", name, append(Kinds(), peopleKinds...))
}

// vagueness picks the kind of a value that matched twice: the one that says more about it wins.
func (k Kind) vagueness() int {
	return slices.Index([]Kind{Phone, BearerToken, URLPassword, NamedSecret, RandomString, Field}, k)
}
