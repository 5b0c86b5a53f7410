package detect

import (
	"slices"
	"strings"
)

// secrecy says how sure a name makes it that its value is a secret.
type secrecy int

const (
	notSecret     secrecy = iota
	maybeSecret           // "token" and "auth" also name ordinary things, so the value must look the part
	keyName               // any value without spaces
	passwordName          // any value
	authorization         // a scheme may come first
	cookieName
)

const (
	keyQualifiers wordList = " api access secret private auth signing encryption master license licence account subscription client app application" +
		" shared service admin session crypto hmac jwt ssh deploy consumer functions storage "
	tokenQualifiers wordList = " api access auth refresh bearer session secret private bot oauth personal id jwt security github gitlab slack npm hf vault "
	// These make a token a position in a list, or a piece of text.
	harmlessTokens wordList = " page next prev previous continuation pagination paging cursor sync resume start end stop last first max min num" +
		" per eos bos pad unk sep cls mask special current cancel cancellation idempotency request change delta skip forward backward "
	// These make a name a question or a setting.
	verbs wordList = " is has use show hide need needs require requires allow enable ask forgot include with no "
)

// secretEndings holds the last three letters of every word that secrecyOfWords and namedValue know, as a bit for each.
var secretEndings = func() (table [32 * 32]uint32) {
	for end := range strings.FieldsSeq("ord rds swd pwd ass ase ode ort nha cvv cvc pat ion kie uth ial als ret ken key sig ure") {
		table[int(end[0]%32)*32+int(end[1]%32)] |= 1 << (end[2] % 32)
	}
	return table
}()

// mayEndSecretName turns away most names by the three bytes before end.
func mayEndSecretName(s string, end int) bool {
	if end < 3 {
		return end == len("pw")
	}
	last := s[end-1]
	return secretEndings[int(s[end-3]%32)*32+int(s[end-2]%32)]>>(last%32)&1 != 0 || last|0x20 == 'w' || classes[last]&(digit|underscore) != 0
}

// secrecyOf judges a name by its last words, so that max_tokens and password_hint are not secret.
func secrecyOf(name string) secrecy {
	end := skipBack(name, len(name), digit|underscore, len("_12"))
	if end > longestName || !mayEndSecretName(name, end) {
		return notSecret
	}
	rest, last := lastWord(name[:end])
	level := secrecyOfWords(rest, last)
	if level != notSecret && verbs.has(finalWord(rest)) {
		return notSecret
	}
	return level
}

func secrecyOfWords(rest, last string) secrecy {
	var buffer [32]byte
	if len(last) > len(buffer) {
		return notSecret
	}
	for i := range len(last) {
		buffer[i] = last[i] | 0x20
	}
	w := view(buffer[:len(last)])
	switch w {
	case "passwords", "passwd", "passphrase", "passcode", "passwort", "kennwort", "wachtwoord", "senha", "cvv", "cvc":
		return passwordName
	case "pwd", "pass", "pw":
		if wordList(" db database mysql postgres pg redis smtp mail ftp admin root user auth proxy login ssh key app rabbitmq mongo ").has(finalWord(rest)) {
			return passwordName
		}
		if last == "PASS" && rest == "" { // A test's verdict.
			return notSecret
		}
		return maybeSecret
	case "pat":
		if last == "PAT" || tokenQualifiers.has(finalWord(rest)) {
			return maybeSecret
		}
	case "authorization":
		return authorization
	case "cookie":
		return cookieName
	case "auth", "credential", "credentials":
		return maybeSecret
	case "base":
		if strings.EqualFold(finalWord(rest), "key") {
			return maybeSecret
		}
	}
	for _, ending := range [...]string{"password", "secret", "token", "key"} {
		qualifier, ok := strings.CutSuffix(w, ending)
		if !ok {
			continue
		}
		if qualifier == "" {
			qualifier = finalWord(rest)
		}
		switch {
		case ending == "password":
			return passwordName
		case ending == "secret", ending == "key" && keyQualifiers.has(qualifier), ending == "token" && tokenQualifiers.has(qualifier):
			return keyName
		case ending == "token" && !harmlessTokens.has(qualifier) && !strings.HasSuffix(qualifier, "page"):
			return maybeSecret
		}
	}
	return notSecret
}

// notValues are what stands after a secret's name in types, schemas and settings.
const notValues wordList = " string str text bytes int integer number bool boolean object any unknown null nil none undefined true false yes no on off" +
	" required optional empty hidden redacted masked n/a todo tbd varchar secretstr read write include omit same-origin auto default" +
	" bearer basic await new async function incorrect invalid missing expired unset enabled disabled "

// isStandIn reports whether a value only points at a secret, or shows where one would go.
func isStandIn(value string) bool {
	if value == "" || notValues.has(value) || !has(value, alnum|nonASCII) || strings.Trim(value, "xX*.•…-") == "" {
		return true
	}
	last := value[len(value)-1]
	switch value[0] {
	case '$':
		return oneOf(value, 1, "{(") || all(value[1:], upper|digit|underscore) || all(value[1:], letter|underscore) || hasPrefixFold(value, "$env:")
	case '{', '<', '[':
		return oneOf(value, 1, "{%") || last == value[0]+2
	case '%':
		return last == '%' || len(value) <= 3 || value[1] == '('
	case '&':
		return strings.HasPrefix(value, "&lt") || at(value, 1) == '#'
	case '#':
		return at(value, 1) == '{'
	}
	return hasPrefixFold(value, "your") && (oneOf(value, 4, "_- ") || !has(value, digit)) || strings.HasSuffix(value, "...") && len(value) < shortestToken
}

// fits reports whether a literal value is a secret under a name of this secrecy.
func (level secrecy) fits(value string) bool {
	if isStandIn(value) || isValidationRule(value) || slices.Contains(passwordCaptions[:], value) {
		return false
	}
	// A label, a message, or the name of a variable or header.
	if !has(value, digit) && all(value, urlSafe|blank|dot) && (level != passwordName || has(value, blank|underscore|upper)) &&
		(containsFold(value, "password") || (level != passwordName || all(value, upper|underscore)) && secrecyOf(value) != notSecret && has(value, underscore|hyphen|upper)) {
		return false
	}
	switch level {
	case passwordName:
		return !isSentence(value)
	case keyName:
		return len(value) >= 4 && !has(value, space) && !isLocation(value)
	default:
		return len(value) >= 6 && !has(value, space|nonASCII) && !strings.ContainsAny(value, `\{[*`) && !isLocation(value) &&
			(has(value, digit) && (has(value, letter) || len(value) >= 12) || len(value) >= 20 && all(value, alnum) && !readsAsWords(value))
	}
}

// passwordCaptions are what files of translations hold under "password". In small letters they are weak passwords.
var passwordCaptions = [...]string{
	"Contraseña", "Contrasenya", "Passwort", "Kennwort", "Mot de passe", "Senha", "Palavra-passe", "Wachtwoord", "Hasło", "Heslo",
	"Lösenord", "Salasana", "Adgangskode", "Passord", "Jelszó", "Parola", "Parolă", "Şifre", "Lozinka", "Geslo", "Kata sandi", "Mật khẩu",
	"Пароль", "Κωδικός", "סיסמה", "كلمة المرور", "पासवर्ड", "รหัสผ่าน", "密码", "密碼", "パスワード", "비밀번호",
}

// isValidationRule knows lists of rules such as "required|min:8" and "required,min=8".
func isValidationRule(value string) bool {
	const rules wordList = " required nullable sometimes optional omitempty bail string confirmed min max between size len gte lte" +
		" same different regex alpha_num alphanum numeric digits current_password required_with required_if eqfield "
	if !strings.ContainsAny(value, "|,:=") {
		return false
	}
	for rule := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == '|' || r == ',' }) {
		if !rules.has(rule[:skip(rule, 0, word)]) && !all(rule, digit) {
			return false
		}
	}
	return is(value, 0, letter)
}

// isSentence tells a description from a passphrase.
func isSentence(value string) bool {
	spaces := strings.Count(value, " ")
	return spaces >= 2 && (is(value, 0, upper) && !has(value, digit) || strings.HasSuffix(value, ".")) || spaces > 24 ||
		spaces > 0 && containsFold(value, "password")
}

func isLocation(value string) bool {
	return strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../") || strings.HasPrefix(value, "~/") || strings.HasPrefix(value, "arn:") ||
		value[0] == '/' && (readsAsWords(value) || has(value, dot)) || strings.Contains(value, "://") ||
		strings.HasSuffix(value, ".pem") || strings.HasSuffix(value, ".json") || strings.HasSuffix(value, ".key")
}
