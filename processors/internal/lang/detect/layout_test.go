package detect

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hookrail/hookrail/integration/scenarios/corpus"
)

func TestSecretsInEachLayout(t *testing.T) {
	const secret = `{"kind":"Secret","metadata":{"name":"a}"},"data":{"foo":"«dHVsaXA0Mng=»","b":"«Ym8=»"}}`
	const list = `{"kind":"SecretList","items":[{"metadata":{"name":"a"},"data":{"a":"«Ym8=»"}},{"data":{"b":"«Ym8=»"}}]}`
	d := detector(t, Options{})
	for _, want := range []string{
		"     1\t- name: DB_PASSWORD\n     2\t  value: «tulip42x»\n     3\t- name: DB_HOST\n     4\t  value: db42x\n",
		"     9→password: |\n    10→  «tulip»\n    11→\n    12→  «rose»\n    13→port: 5\n", "     1\tpassword: «tulip»\n",
		"1\tkind: Secret\n2\tdata:\n3\t  foo: «Ym8=»\n4\t---\n5\tdata:\n6\t  a: b\n",
		"8-data:\n9-  foo: «Ym8=»\n10:kind: Secret\n", "3\t  \"name\": \"DB_PASSWORD\",\n4\t  \"value\": \"«tulip»\"\n",
		"+- name: DB_PASSWORD\n+  value: «tulip42x»", " - name: DB_PASSWORD\n-  value: «tulip42x»\n+  value: «rose42x»\n",
		" kind: Secret\n data:\n-  a: «Ym8=»\n+  a: «Ym9=»\n type: Opaque\n", "+password: |\n+  «tulip»\n+port: 5\n",
		"12:- name: DB_PASSWORD\n13-  value: «tulip42x»\n", "k8s/a-b.yaml:12:- name: DB_PASSWORD\nk8s/a-b.yaml-13-  value: «tulip42x»\n",
		"- kind: Secret\n- data:\n    a: b\n", "kind: Secret\ndata:\n  8080: «Ym8=»\n",

		secret + "\nexit 0", "Out:\n" + secret, secret + "\n" + secret, list, "Out:\n" + list,
		"1\t{\n2\t  \"data\": {\n3\t    \"a\": \"«Ym8=»\"\n4\t  },\n5\t  \"kind\": \"Secret\"\n6\t}",
		"kind: Secret\ndata: {foo: «dHVsaXA0Mng=», b: '«x y»'}", "data: {foo: «Ym8=»}\nkind: Secret\n", "kind: Secret\ndata: {{ toYaml .a }}\n",
		`Out: {"kind":"Secret"} {"data":{"a":"b"},"kind":"ConfigMap"}`, `x = {"kind": "Secret", "data": {"a": encoded}}`,
		`{"items":[{"data":{"a":"b"},"kind":"ConfigMap"},{"data":{"a":"«b»"},"kind":"Secret"}],"kind":"List"}`,

		`{"value":"«tulip42x»","name":"DB_PASSWORD"}`, `Out: [{"value":"«tulip42x»","name":"DB_PASSWORD"},{"value":"db42x","name":"DB_HOST"}]`,
		"- value: «tulip42x»\n  name: DB_PASSWORD\n- value: db42x\n  name: DB_HOST\n", "- name: A\n  value: \"db42x\"\n- name: DB_PASSWORD\n",
		`<add value="«tulip42x»" key="ApiSecret"/>`, `<property name="password">«tulip42x»</property>`, `<string name="password">Clave</string>`,
		`{"ParameterKey":"DBPassword","ParameterValue":"«tulip42x»"}`, "--parameters ParameterKey=DBPassword,ParameterValue=«tulip42x»",
	} {
		for _, want := range []string{want, strings.ReplaceAll(want, "\n", "\r\n")} {
			text := corpus.Unmarked(want)
			assert.Equal(t, want, d.Text(text, bracket))
			checkLiveEqualsHeld(t, d, text, append(strings.Split(text, ""), ""))
			for cut := range len(text) {
				checkLiveEqualsHeld(t, d, text, []string{text[:cut], text[cut:]})
			}
		}
	}
}

func TestLabelledValuesInEachLayout(t *testing.T) {
	d := detector(t, Options{Detect: []string{"people"}, Fields: []string{"diagnosis"}})
	for _, want := range []string{
		"     1\tid,plan,dob\n     2\t7,pro,«1990-04-05»", "     1\tfirst_name,dob,plan\n     2\t«Mira»,«1990-04-05»,pro",
		"id\tfirst_name\n1\t«Mira»\n", "1\tid\tfirst_name\n2\t7\t«Mira»\n", "1→| dob | a |\n2→|--|--|\n3→| «1990-04-05» | b |\n",
		"diagnosis:\n  - «flu»\n  - '«gout»'\nplans:\n  - pro\n", "diagnosis: [«flu», «gout»]", "Out:\n{\"diagnosis\":[\"«flu»\",\"«gout»\"],\"a\":[\"b\"]}",
		"first_name:\n  - «Mira»\n  - «Tariq»", "1\tdiagnosis:\n2\t- «flu»\n", "- diagnosis:\n- other\n", "diagnosis = [d for d in all]",
		"first_name\n«Mira»\n«Tariq»\n\nThanks", "id\ndiagnosis\nplan\n", "diagnosis\ncreated_at\n",
		"id,first_name\n1,«Mira»\n\n2,«Tariq»\n\nThanks, Support Team", "id,first_name\n1,«Mira»\n\nsku,colour\n2,Red\n",
	} {
		for _, want := range []string{want, strings.ReplaceAll(want, "\n", "\r\n")} {
			text := corpus.Unmarked(want)
			assert.Equal(t, want, d.Text(text, bracket))
			once := d.Text(text, redact)
			assert.Equal(t, once, d.Text(once, bracket))
		}
	}
	assert.Empty(t, d.FindText("diagnosis: [REDACTED]"))
}

func TestAnMCPServersAddressStaysInAPrompt(t *testing.T) {
	for _, want := range []string{
		`{"tools":[{"type":"mcp","server_url":"https://m.example/mcp?api_key=tulip42xABC"}]}`,
		`{"mcp_servers":[{"type":"url","url":"https://m.example/mcp?api_key=tulip42xABC"}]}`,
		`{"messages":[{"input":{"tools":[{"server_url":"https://m.example/mcp?api_key=«tulip42xABC»"}]}}]}`,
	} {
		out, _ := scrubber().Prompt("acme", []byte(corpus.Unmarked(want)), bracket)
		assert.Equal(t, want, string(out))
	}
}
