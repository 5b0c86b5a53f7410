package redact_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hookrail/hookrail/bus"
)

// In each text, «k|value» marks a person, an address, a birth date or a field by its first letter.
var labelled = []string{
	`{"first_name":"«p|Mira»","last_name":"«p|Okafor»","address1":"«a|12 Elm Street»","dob":"«b|1990-04-05»"}`,
	`{"name":"get_order"}`, `{"filename":"a.txt"}`, `{"name":"Blue Widget","price":3}`, `{"full_name":"acme/api"}`,
	`{"note":"«p|Mira» and «p|Zoë» met Miranda","result":"{\"firstName\":\"«p|Mira»\",\"LASTNAME\":\"«p|Zoë»\"}","«p|Mira»":1}`,
	`{"name":"«p|Tendai Moyo»","email":"x"}`, `{"name":"Grand Hotel","phone":"x"}`, `{"passengers":[{"name":"«p|Tendai»"}],"company":{"name":"Mira Okafor"}}`,
	`{"name":{"given":["«p|Tendai»","«p|Rudo»"],"family":"«p|van der Berg»"},"birthDate":{"year":"«b|1990»","month":"«b|4»"}}`,
	`{"shipping_address":{"line1":"«a|12 Elm St»","line2":"«a|Apt 4»","city":"Austin","zip":"«a|78701»"},"total":"78701"}`,
	`{"address":"10.0.0.1:80","ip_address":"db.internal","wallet":{"address":"0xAb12"},"email_address":"none"}`, `{"zip":"78701"}`,
	`{"properties":{"first_name":{"type":"string","title":"First Name"},"employee_id":{"type":"string"}},"required":["dob"]}`,
	`{"first_name":"First name","last_name":"Nachname","dob":"YYYY-MM-DD","address":"Street address","sort":{"last_name":"asc"}}`,
	`{"EmployeeID":"«f|E-1001»","note":"see «f|E-1001»","salary":{"currency":"«f|euro»"}}`,
	`{"姓名":"«p|张伟»","住所":"«a|東京都港区1-2-3»","note":"请联系«p|张伟»先生"}`,
	"customer:\n  name: «p|Tendai Moyo»\n  address: |\n    «a|12 Elm Street\n    Springfield»\n  date_of_birth: «b|1990-04-05» # checked\nservice:\n  name: Billing Portal\n",
	"Dear «p|Tendai Moyo»,\n\n**Full name:** «p|Tendai Moyo»\n- Date of birth: «b|5 April 1990»\nShipping address: «a|12 Elm St, Springfield, IL 62701».\nYour employee id: «f|E-1001»\n",
	"first_name=«p|Mira» last_name=«p|O'Brien» dob=«b|05/04/1990» status=ok", "Patient: «p|Okafor, Mira», DOB: «b|April 5, 1990», ward: 4",
	"{'name': '«p|Tendai Moyo»', 'age': 35, 'addresses': [{'street': '«a|Hauptstraße 5»'}]} and so on",
	"\ufeffid,Name,\"Address\",Birth Date,plan\n1,«p|Tendai Moyo»,\"«a|12 Elm St, Springfield»\",«b|1990-04-05»,Pro Plan\n2,«p|Rudo»,,n/a,Free\n\nThanks, Support Team\n",
	"| Order | Customer Name | DOB |\n|---|:--|--:|\n| 7 | **«p|Tendai Moyo»** | «b|1990-04-05» |\n\n| Name | Price |\n|--|--|\n| Blue Widget | 3 |\n",
	"| Field | Value |\n|---|---|\n| First name | «p|Tendai» |\n| Plan | Pro |\n", "vorname;nachname\n«p|Jörg»;«p|Müller»\n", "last_name\tcity\n«p|okafor»\tParis\n",
	"\x1b[1mfirst_name\x1b[0m: \x1b[32m«p|Mira»\x1b[0m\n",
	"items:\n  - name: «p|Tendai Moyo»\n    phone: x\n    address: «a|Via Roma, 76, Carosino (TA)»\n", `{"name":"Ethereum Classic","wallet_address":"0x1"}`,
	"steps:\n  - name: Run Tests\n  - name: Upload Report\n", "User{FirstName: u.First, LastName: last, Address: addr.String()}\nfirst_name: str\n",
	"User: Hello Alice, can you help?\nFile name: Annual Report\nThe address: it is in the 2 bytes after the header\n",
}

func TestPeopleAndFields(t *testing.T) {
	chain := load(t, `{detect: [people], fields: [employee_id, salary], replacement: "<{kind}>"}`)
	mark := regexp.MustCompile(`«(\w)\|([^»]*)»`)
	kinds := strings.NewReplacer("<<p>>", "<person>", "<<a>>", "<address>", "<<b>>", "<birth_date>", "<<f>>", "<field>")
	masked := func(text string) string {
		return bus.Text(chain.Run(t.Context(), prompt("acme", string(bus.String(text)))).Event.Model.Prompt)
	}
	for _, text := range labelled {
		for _, text := range []string{text, strings.ReplaceAll(text, "\n", "\r\n")} {
			want := kinds.Replace(mark.ReplaceAllString(text, "<<$1>>"))
			assert.Equal(t, want, masked(mark.ReplaceAllString(text, "$2")))
			assert.Equal(t, want, masked(want))
		}
	}
	assert.JSONEq(t, `{"salary":"<field>","dob":"<birth_date>","age":35}`, masked(`{"salary":-1.5e3,"dob":19900405,"age":35}`))
}

func TestALabelledValueIsMaskedInTheWholeEvent(t *testing.T) {
	result := bus.Result{Error: "No order for Mira.", Output: bus.JSON(`{"first_name":"Mira"}`)}
	event := &bus.Event{Point: bus.AfterTool, Data: bus.Data{Tool: bus.Tool{Name: "t"}, Result: result}}
	assert.Equal(t, result, load(t, `{}`).Run(t.Context(), event).Event.Result, "people is on only by request")
	assert.Equal(t, "No order for [REDACTED].", load(t, `{detect: [person]}`).Run(t.Context(), event).Event.Result.Error)
}

func TestLabelledKindsHoldStreams(t *testing.T) {
	for with, want := range map[string]bus.StreamMode{`{}`: bus.StreamLive, `{detect: [people]}`: bus.StreamHeld, `{fields: [a]}`: bus.StreamHeld} {
		assert.Equal(t, want, load(t, with).Run(t.Context(), prompt("acme", `"hi"`)).Decision.Stream, with)
	}
}
