package corpus

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
)

// Awkward units, repeated, set off one check as often as it can be set off.
var Awkward = []string{
	"a@", "a@b.", "a.b@c.de ", "1", "1 ", "1-", "1.", "4111 ", "5551234,", "+1 ", "(1)", "1.1.1.1 ", ":", "a:", "1::", "sk-", "eyJ-", "eyJa.", "glpat-.",
	"token=", "password=\"", "password: ", "password is ", "cookie:", "a://b:", " -p", " -u ", " --token", "bearer ", "DE89", "DE89 ", "data:", "%40",
	"-----BEGIN " + "PRIVATE KEY-----", "aB3", "[", `\`, "[REDACTED] 5551234 ", "é@",
	"\x1b[m", "１", "data:\n", "kind: Secret\n", " password: |\n", "name: key value: ", `define("`, "a!b@", "name,dob\n", `"name",`, "name: ", "| name |\n",
}

// Prose is English with nothing to find.
const Prose = "The committee met on Tuesday to review the third quarter. Revenue rose by 4.5% while costs stayed flat, which " +
	"the chair put down to the new warehouse. Several members asked whether the pace could be kept through the winter; " +
	"nobody would promise it. The next meeting is on 12 November, and papers are due a week before.\n"

// Chinese is prose with no spaces and nothing to find.
const Chinese = "委员会星期二开会审查了第三季度的情况，收入有所增长而成本保持不变。主席认为这要归功于新的仓库。"

var documents = []string{
	`{"to":"bo@example.org","n":4111111111111111,"password":"tulip"}`, ` [ "bo\u0040example.org", -1.5e3, true ] `,
	`"{\"cvv\":123}"`, `[1] See bo@example.org`, `{"ssn":178051120} is the record`,
}

// Texts returns every text of the corpus, unmarked.
var Texts = sync.OnceValue(func() []string {
	texts := slices.Concat(Harmless, Awkward, documents, []string{Prose, Chinese, " ", "\n", `"`, "🙂", ", "})
	for _, example := range Sensitive() {
		texts = append(texts, Unmarked(example.Text))
	}
	return texts
})

// Mix joins up to most texts of the corpus, some of them cut short. The result is valid UTF-8.
func Mix(random *rand.Rand, most int) string {
	var mixed strings.Builder
	for range 1 + random.IntN(most) {
		text := []rune(Texts()[random.IntN(len(Texts()))])
		switch random.IntN(8) {
		case 0:
			text = text[random.IntN(len(text)):]
		case 1:
			text = text[:random.IntN(len(text))]
		}
		mixed.WriteString(string(text) + []string{"", " ", "\n"}[random.IntN(3)])
	}
	return mixed.String()
}

// Cut splits text into pieces of one to longest characters.
func Cut(random *rand.Rand, text string, longest int) (pieces []string) {
	for rest := []rune(text); len(rest) > 0; {
		n := min(len(rest), 1+random.IntN(longest))
		pieces, rest = append(pieces, string(rest[:n])), rest[n:]
	}
	return pieces
}
