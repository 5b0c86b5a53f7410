// Package corpus holds the texts on which the detector is tested, for the tests of everything that masks.
package corpus

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// Noise makes the body of a key at run time, so that no scanner trips on this file.
func Noise(n int) string {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	random, out := rand.New(rand.NewPCG(uint64(n), 7)), make([]byte, n) //nolint:gosec // It must repeat.
	for i := range out {
		out[i] = letters[random.IntN(len(letters))]
	}
	return string(out)
}

// Example is a text in which «» mark the values of one kind.
type Example struct {
	Kind string
	Text string
}

// Unmarked takes the marks out of an example's text.
var Unmarked = strings.NewReplacer("«", "", "»", "").Replace

// Sensitive returns examples of every default kind.
func Sensitive() (examples []Example) {
	pem := func(edge string) string { return "-----" + edge + " RSA PRIVATE" + " KEY-----" }
	jwt := "eyJ" + "hbGciOiJIUzI1NiJ9.eyJ" + Noise(30) + "." + Noise(43)
	byKind := map[string][]string{
		"email": {
			"«a@example.org» or «longer.name@example.net»!", "Grüße 🙂 «bo@example.org»", "Bo <«bo+tag@mail.example.co.uk»>.",
			"mailto:«bo@example.org»?subject=hi", "'«o'brien@example.ie»'", "u'«bo@example.org»'", "an «jürgen.müller@bücher.example» senden",
			"邮箱是«li.wei@163.com»谢谢", "«иван@пример.рф»", "«用户@例子.公司»", `printf "hi\n«bo@example.org»\n"`, "?to=«bo%40example.org»&x=1",
			"Ask «bo@example.org».Then wait", "«BO@EXAMPLE.ORG»", "«bo@example.org»: hello", "wait...«bo@example.org»", "«ion@posta.md»",
			"«ｂｏ＠ｅｘａｍｐｌｅ．ｏｒｇ»まで", "to «o!brien/x@example.org»", "«r&d@example.org»", "https://example.org/a!b/«bo@example.org»", "/home/«bo@example.org»",
			"users/«bo@example.org»", "?a=1&«bo@example.org»", "\x1b[1m«bo@example.org»\x1b(B\x1b[m",
		},
		"phone": {
			"ref «415-555-0142», thanks", "«(415) 555-0142»", "«415.555.0142 x12»", "«1-800-555-0142»", "«+14155550142»", "«+1 (415) 555-0142» 24 hours",
			"«+44 (0)20 7946 0958»", "«020 7946 0958»", "«07700 900123»", "au «06 39 98 12 34»", "«+49 30 901820»", "«030/23125678»", "«(02) 5550 1234»",
			"«+91 98765 43210»", "«(11) 98765-4321»", "«090-1234-5678»", "电话«13800138000»", "«8 (495) 123-45-67»", "«0044 20 7946 0958»",
			"phone: «4155550142»", "Tel. «612 34 56 78»", "call me on «555-0142»", "«+33\u00a06\u00a039\u00a098\u00a012\u00a034»", "«(+34) 612 345 678»",
			"«415-555-0142» «415-555-0143»", "«415-555-0142»/«415-555-0143»", "call me at «65085844» today", "you can call «022357150»",
			"WhatsApp «2404850764»", "Text me at «6306 7914»", "My number is «0647534741».",
			"«856 594-5882, poste 424»", "«415-555-0142 extension 12»", "«415-555-0142», x2 daily", "«0340-72 926»", "Thanks for your order.\n«415-555-0142»",
		},
		"card": {
			"«4111 1111 1111 1111»", "«4111-1111-1111-1111»", "«4111111111111111»", "«4111 1111 1111 1111» 12/28 123", "«3782 822463 10005»",
			"«30569309025904»", "«2223003122003222»", "«6011111111111117».", "«3530111333300000»", "«6205500000000000004»", "«4222222222222»",
			"7,«5555555555554444»,12", "«4111 1111 1111 1111» «5555 5555 5555 4444»", "card «135410014004955»", "«6759649826438453»",
			"Please pay the invoice. «4111111111111111»", "order 1001 «4111 1111 1111 1111»", "1001 «4111 1111 1111 1111» 12/28",
			"カード«４１１１１１１１１１１１１１１１»", "«４１１１　１１１１　１１１１　１１１１»", "«４１１１－１１１１－１１１１－１１１１»",
		},
		"iban": {
			"«DE89 3704 0044 0532 0130 00» BIC", "«GB82WEST12345698765432»", "«fr14 2004 1010 0505 0001 3m02 606»", "IBAN:«NO9386011117947».",
			"«NL91-ABNA-0417-1643-00»", "«MT84MALT011000012345MTLCAST001S»", "«BE68 5390 0754 7034»",
		},
		"ssn": {"«078-05-1120»", "is «078 05 1120».", "SSN: «078051120»", "social security number is «078051120»", "ITIN «912-70-1234»", "copied from the ticket:\n«078-05-1120»"},
		"ipv4": {
			"«203.0.113.7».", "«10.0.0.1»:8080", "http://«192.0.2.1»/x", "«198.51.100.0»/24", "root@«192.0.2.9»", "dns «4.2.2.2»", "«8.8.8.8»",
			"«192.0.2.1»-«192.0.2.9»", "IPv4 «5.6.7.8»", "«192.0.2.1» «192.0.2.2»", `<b class="v">«24.17.184.136»</b>`, "| Henry V | «198.51.100.87» |", "routing table: «192.168.4.1»",
		},
		"ipv6": {
			"«2001:db8::1»", "[«2001:db8:85a3::8a2e:370:7334»]:443", "«fe80::1ff:fe23:4567:890a»%eth0", "«::ffff:192.0.2.1»",
			"addr:«2001:0db8:85a3:0000:0000:8a2e:0370:7334».", "«2001:db8::2»: refused", "ip:«2001:db8::3»",
		},
		"private_key": {
			"key:\n«" + pem("BEGIN") + "\r\n" + Noise(64) + "\r\n" + Noise(22) + "==\r\n" + pem("END") + "»\ndone",
			"«" + pem("BEGIN") + "\n" + Noise(64) + "\n" + Noise(30) + "»\n(output cut short)",
			`K="«` + pem("BEGIN") + `\n` + Noise(64) + `\n` + pem("END") + `»\n"`,
		},
		"openai_key":    {"«sk-" + Noise(48) + "»", "OPENAI_API_KEY=«sk-proj-" + Noise(40) + "_" + Noise(50) + "»", "\x1b[32m«sk-" + Noise(48) + "»\x1b[0m", "a\x1b[2J«sk-" + Noise(48) + "»"},
		"anthropic_key": {"use «sk-ant-" + "api03-" + Noise(93) + "AA»."},
		"aws_key":       {"«AKIA" + strings.ToUpper(Noise(16)) + "»", "Credential=«ASIA" + strings.Repeat("QW", 8) + "» x"},
		"google_key":    {"?key=«AIza" + Noise(35) + "»&q=1", "«ya29." + Noise(90) + "»"},
		"azure_key":     {"«" + Noise(52) + "JQQJ" + "99" + Noise(26) + "»", "«abc8Q" + "~" + Noise(34) + "».", "«a.c7Q" + "~" + Noise(4) + "~" + Noise(22) + "." + Noise(3) + "» x"},
		"github_token":  {"https://«ghp_" + Noise(36) + "»@github.com/a/b", "«github_pat_" + Noise(22) + "_" + Noise(59) + "»"},
		"gitlab_token":  {"«glpat-" + Noise(20) + "»."},
		"slack_token":   {"«xoxb-" + "1234567890-1234567890123-" + Noise(24) + "»", "https://hooks.slack." + "com/services/«T0123/B0456/" + Noise(24) + "»"},
		"stripe_key":    {"«sk_live_" + Noise(24) + "»"},
		"api_key": {
			"«hf_" + Noise(34) + "»", "«gsk_" + Noise(52) + "»", "«SG." + Noise(22) + "." + Noise(43) + "»",
			"«dp.st." + "dev_ci." + Noise(43) + "».", "«" + Noise(14) + ".atlas" + "v1." + Noise(67) + "»", "/bot«1234567890:" + "AA" + Noise(33) + "»/getMe",
			"https://discord.com/api/" + "webhooks/«123456789012345678/" + Noise(68) + "»", "«sha256" + "~" + Noise(43) + "»", "«" + strings.Repeat("0a1f", 8) + "-us" + "12»",
		},
		"jwt": {"«" + jwt + "». Next", "Authorization: Bearer «" + jwt + "»"},
		"bearer_token": {
			"Authorization: Bearer «tulip42»", `curl -H "Authorization: Basic «` + "Ym86dHVsaXA=" + `»" x`, "send bearer «" + Noise(18) + "».",
		},
		"url_password": {
			"postgres://app:«tulip42»@db/x", "redis://:«p@ss#1»@cache.example.org:6379", "https://bo:«tulip»@example.org", "curl -u bo:«tulip42» x",
		},
		"named_secret": {
			"export DB_PASSWORD=«tulip42»", "DB_PASSWORD=«tulip» ./run", `password = "«two words»"`, "db:\n  password: «tulip»\r\n  port: 5", "api_key: «abc123def»",
			"'clientSecret' => '«tulip»',", "Server=db;Password=«tulip42»;Port=1", "?access_token=«abc123»&x=1", "my password is «Tulip42!»",
			"login --password «tulip42» -v", "mysql -u root -p«tulip» db", "<password>«tulip»</password>", `log {\"password\":\"«tulip»\"}`,
			`os.environ["API_KEY"] = "«abcd»"`, "auth=login(password='«tulip»')", "Cookie: theme=dark; sid=«a81f03bc77»", "X-Api-Key: «0a1b2c3d4e»",
			"TOKEN=«tulip42»", "**Password:** «tulip42»", "SECRET_KEY=«a(b$c!9x»", "aws_secret_access_key = «" + Noise(19) + "/" + Noise(20) + "»",
			"\x1b[01;31m\x1b[KDB_PASSWORD\x1b[m\x1b[K=«tulip42x»", "env:\n- name: DB_PASSWORD\n  value: «tulip42x»\n- name: DB_HOST\n  value: db42.internal\n",
			"  - name: \"API_KEY\"\r\n    value: '«tulip»'\r\n", `<add key="ApiSecret" value="«tulip42x»"/>`, "define('DB_PASSWORD', '«tulip42x»');",
			`os.Setenv("API_KEY", "«tulip42x»")`, "db:\n  password: |\n    «tulip42x»\n  port: 5\n", "- token: >-\r\n    «tulip42\r\n\r\n    x»\r\n- a",
			"apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\ndata:\n  user: «Ym8=» # bo\n  # old\n  conf: |\n    «a: 1\n    b: 2»\nstringData:\n  url: \"«x y»\"\n---\nkind: ConfigMap\ndata:\n  a: b\n",
			"items:\r\n- apiVersion: v1\r\n  data:\r\n    tls.crt: «Ym8=»\r\n  immutable: true\r\n  kind: Secret\r\n- data:\r\n    a: b\r\n  kind: ConfigMap\r\n",
			`{"data":{"user":"«Ym8=»","name":"«Ym8»"},"kind":"Secret","metadata":{"name":"db"},"stringData":{"conf":"«[1]»"}}`,
			`{"password":"«required|tulip»"}`, `{"password":"«passwort»"}`,
		},
		"random_string": {"here it is: «" + Noise(40) + "»"},
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		for _, text := range byKind[kind] {
			examples = append(examples, Example{kind, text})
		}
	}
	return examples
}

// Harmless texts look like values and hold none.
var Harmless = []string{
	"created 1767000000003", "40001234-5678-9017-8abc-0123456789ab", "2024-01-01 2024-01-02", "01.02.2024 10:30", "2026-03-14T09:26:53.123+01:00",
	"da39a3ee5e6b4b0d3255bfef95601890afd80709", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
	"task-management-service-v2", "sk-learn-model-selection-v2", "version 1.2.3.4", "v10.2.3.4", "999.999.999.999", "1.3.6.1.4.1.311", "see 4.2.1.3",
	"Chrome/120.0.0.0", "update V8 to 5.9.211.32", "pkg==2.31.0.20", "127.0.0.1:8080 0.0.0.0 255.255.255.0 ::1", "1.52-.87 2.83-2.12 3.51.98.32 2.03.5",
	"x[1::2] std::vector Face::add 12:30:45 00:1a:2b:3c:4d:5e 00:11:22:33:44:55:66:77",
	"lodash@4.17.21", "pkg@1.2.3-beta.next", "git@github.com:acme/api.git", "logo@2x.png", "getty@tty1.service", "ssh://bo@host.example.org/x", "y = x@self.weight",
	`"\n@pytest.fixture"`, "aes128-gcm@openssh.com", "4111 1111 1111 1112", "0.4111111111111111", "order 4111111111111111", "2504730781961\n4052739537881\n",
	"4500 4e00 5700 6000 6900 7200 7b00", "10 30 0e 06 03 55 04 03  13 07", "DE89 3704 0044 0532 0130 01", "000-12-3456 666-12-3456", "078051120", "part 123-45-6789",
	"6\u202f012\u202f811\u202f278,13", "6\u00a0012\u00a0811\u00a0278", "0340-72-926", "called 65085844 times", "Order no. 4111111111111111", "version 31.40.1.2",
	"ticket: 123-45-6789", "text me at 10.30-11.30", "9400 4111 1111 1111 1111 84", "tracking 1200 4111 1111 1111 1111 84",
	"4155550142", "02134-1234", "ISBN 978-0-306-40615-7", "+37.7749295", "1 234 567 890", "10 20 30 40 50 60", "@@ -120,7 +120,8 @@", "+2147483647",
	"client(max_tokens=512, api_key=cfg.key)", "connect(password=password)", "password: string;", "password: str", `token = os.environ["TOKEN"]`, "token := next2",
	"PASSWORD=$DB_PASSWORD", "password: ${{ secrets.PW }}", "API_KEY=<your-key>", "API_KEY=your-api-key", "if password == other1 {", "PWD=/home/bo", "TOKEN= make all",
	"--- PASS: TestRoute/ipv4", "next_page_token=CiAKGjBpNDd2", `"password=" + pw + "&"`, "the password is required", "Bearer authentication", "Authorization: Bearer $TOKEN",
	"postgres://app:${PW}@db/x", "http://example.org:8080?u=a", "call_" + Noise(32), "sha512-" + Noise(86) + "==", "h1:" + Noise(43) + "=",
	"TestServerHandlesHTTP2UpgradeWithLargeHeaders", "https://docs.example.org/d/" + Noise(44) + "/edit", Noise(76) + "\n" + Noise(76) + "\n" + Noise(40),
	"data:image/png;base64,iVBOR/AKIA" + strings.Repeat("Q", 16) + "/x==", `strings.HasPrefix(s, "-----BEGIN PRIVATE` + ` KEY-----")`,
	"password=[REDACTED] token: [NAMED_SECRET_k3j9x2m4q7ab] postgres://a:[URL_PASSWORD_k3j9x2m4q7ab]@db", "[PHONE_k3j9x2m4q7ab] 4155550142",
	`{"password":"required|min:8"}`, `'password' => ['required', 'min:8'], "password": "required,min=8,max=64"`, `{"password":"Contraseña","email":"Correo"}`,
	`password: "Mot de passe"`, `{"kind":"ConfigMap","data":{"a":"b"}}`, "kind: Secret\ndata:\n  a: {{ .Values.a | b64enc }}\n", "data:\n  a: b\n---\nkind: Secret\n",
	"- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef: {name: db}\n", `<add key="Timeout" value="tulip42x"/>`, "define('DB_HOST', 'db42.internal');",
	"| password: |\n| x |", "\x1b[32mok\x1b[0m ｏｋ，", "path.to.a.rather_long_name_of_a_module.that_goes_on_and_on.for_a_while.until_its_end",
}
