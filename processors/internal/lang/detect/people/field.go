// Package people finds names, addresses and dates of birth. They have no form of their own, so it goes by the member's
// name, the column's heading or the label, and then checks that the value could be such a thing.
package people

import (
	"fmt"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Kind is a sort of value. The empty kind is none.
type Kind string

// The kinds.
const (
	Person    Kind = "person"
	Address   Kind = "address"
	BirthDate Kind = "birth_date"
	Own       Kind = "field"
)

// Field is what a name says of its value.
type Field uint8

// None says nothing.
const None Field = 0

const (
	own         Field = iota + 1 // one of the user's
	personName                   // first_name
	roleName                     // customer_name, which may be a firm's
	role                         // customer
	bareName                     // name, which is a person's only in a person's record
	namePart                     // first, within a name
	address                      // which may be a server's
	street                       // address1
	addressPart                  // line1, within an address
	postalCode
	birthDate
	datePart // year, within a date of birth
	contact  // email, which firms have too
	trait    // age, which only people have
	thing    // product, whose name is no person's
)

const longestLabel = 64

// vocabulary gives the last one to three words of a name, joined and in small letters.
var vocabulary = map[Field]string{
	personName: "firstname lastname middlename surname givenname familyname forename maidenname birthname legalname preferredname" +
		" realname fullname personname fname lname nameoncard namefirst namelast" +
		" vorname nachname geburtsname familienname prénom prenom nomdefamille nomcomplet apellido nombrecompleto sobrenome nomecompleto" +
		" cognome voornaam achternaam förnamn efternamn imię nazwisko фамилия фио 姓名 氏名 名前 姓 성명",
	role: "customer patient employee contact passenger traveler traveller guest recipient receiver sender author committer owner holder" +
		" cardholder accountholder student teacher member user person people applicant candidate beneficiary buyer payer payee driver" +
		" manager supervisor assignee reporter reviewer approver requester attendee participant subscriber resident insured policyholder" +
		" spouse father mother guardian nextofkin dependent doctor physician signer signatory borrower donor staff profile billto shipto" +
		" client lead caller pupil landlord nurse volunteer tutor coach therapist lawyer attorney witness claimant visitor parentguardian kunde cliente",
	bareName: "name displayname nickname agentname tenantname nom nombre nome naam namn имя 이름",
	namePart: "first last middle given family full",
	address: "address addr residence anschrift adresse dirección direccion domicilio endereço endereco indirizzo adres адрес 地址 住所 주소" + //nolint:misspell // Dutch and Polish.
		" shipto deliverto",
	street:      "street streetaddress streetname streetline addressline addrline straße strasse rue calle rua straat улица",
	addressPart: "line formatted text unit apartment apt suite housenumber streetnumber buildingnumber",
	postalCode:  "zip zipcode postcode postalcode plz postleitzahl codepostal cep",
	birthDate: "dob dateofbirth birthdate birthday birthdt datebirth born bornon bday birthyear yearofbirth geburtsdatum geburtstag" +
		" datedenaissance datenaissance fechadenacimiento fechanacimiento datadenascimento datanascimento datadinascita geboortedatum" +
		" датарождения 出生日期 生日 生年月日 생년월일",
	datePart: "date year month day",
	contact:  "email mail emailaddress phone phonenumber telephone tel mobile cell",
	trait:    "age gender sex ssn nationality passport passportnumber pronouns salutation jobtitle occupation maritalstatus",
	thing: "company organization organisation org business store shop merchant vendor supplier hotel restaurant venue product" +
		" tool function team group project repository repo package service app file warehouse office branch school hospital metadata",
}

var fields = sync.OnceValue(func() map[string]Field {
	index := map[string]Field{}
	for field, words := range vocabulary {
		for word := range strings.FieldsSeq(words) {
			index[word] = max(index[word], field) // A ship_to that is text is an address.
		}
	}
	return index
})

// Finder is safe for concurrent use.
type Finder struct {
	own map[string]bool
	// endings has a bit for the last three letters of each term, which turns away most names unread.
	endings [32 * 32]uint32
}

func (f *Finder) ending(name string) (word *uint32, bit uint32) {
	end := name[len(name)-3:]
	return &f.endings[int(end[0]%32)*32+int(end[1]%32)], 1 << (end[2] % 32)
}

func (f *Finder) learnEnding(term string) {
	if len(term) >= 3 {
		word, bit := f.ending(term)
		*word |= bit
	}
}

// maySay is false for most names whose Field is None.
func (f *Finder) maySay(name string) bool {
	if len(name) < 3 || !isASCIILetter(name[len(name)-1]) || !isASCIILetter(name[len(name)-2]) || !isASCIILetter(name[len(name)-3]) {
		return name != ""
	}
	word, bit := f.ending(name)
	return *word&bit != 0
}

func isASCIILetter(b byte) bool { return b|0x20-'a' < 26 }

// NewFinder takes the names whose values are of the kind Own. Letter case and separators do not count.
func NewFinder(ownFields []string) (*Finder, error) {
	f := &Finder{own: map[string]bool{}}
	for i, name := range ownFields {
		var w words
		if w.split(name); w.length == 0 {
			return nil, fmt.Errorf("field %d must be a name of up to %d bytes, with a letter or a digit", i+1, longestLabel)
		}
		f.own[string(w.text[:w.length])] = true
		f.learnEnding(string(w.text[:w.length]))
	}
	for term := range fields() {
		for _, plural := range [...]string{"", "s", "es"} {
			f.learnEnding(term + plural)
		}
	}
	return f, nil
}

// Field judges a member's name or a column's heading.
func (f *Finder) Field(name string) Field {
	if !f.maySay(name) {
		return None
	}
	var w words
	if w.split(name); len(f.own) > 0 && f.own[string(w.text[:w.length])] {
		return own
	}
	return w.field()
}

// words is a name in small letters, without its separators.
type words struct {
	text          [2 * longestLabel]byte
	starts        [longestLabel]uint8
	length, count int
}

func (w *words) split(name string) {
	if len(name) > longestLabel {
		return
	}
	previous := ' '
	for i, r := range name {
		if 'a' <= r && r <= 'z' && 'a' <= previous && previous <= 'z' {
			w.text[w.length] = name[i]
			w.length++
		} else if isWordRune(r) && (previous != '\'' || !strings.HasPrefix(name[i:], "s ")) {
			if !isWordRune(previous) || unicode.IsUpper(r) && unicode.IsLower(previous) || unicode.IsDigit(r) != unicode.IsDigit(previous) {
				w.starts[w.count] = uint8(w.length) //nolint:gosec // It is within text.
				w.count++
			}
			w.length += utf8.EncodeRune(w.text[w.length:], unicode.ToLower(r))
		}
		previous = r
	}
}

func isWordRune(r rune) bool {
	if r < utf8.RuneSelf {
		return isASCIILetter(byte(r)) || '0' <= r && r <= '9'
	}
	return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

// take removes the longest known term from the end, in the singular or the plural.
func (w *words) take() Field {
	for first := max(0, w.count-3); first < w.count; first++ {
		term := w.text[w.starts[first]:w.length]
		field := fields()[string(term)]
		for cut := 1; field == None && cut <= 2 && len(term) > 3 && string(term[len(term)-cut:]) == "es"[2-cut:]; cut++ {
			field = fields()[string(term[:len(term)-cut])]
		}
		if field != None {
			w.count, w.length = first, int(w.starts[first])
			return field
		}
	}
	return None
}

func (w *words) last() string {
	if w.count == 0 {
		return ""
	}
	return string(w.text[w.starts[w.count-1]:w.length])
}

func (w *words) field() Field {
	numbered := w.count > 1 && unicode.IsDigit(rune(w.text[w.length-1]))
	if numbered {
		w.count--
		w.length = int(w.starts[w.count])
	}
	field := w.take()
	if field == None {
		field = w.takeGlued()
	}
	if field == address && numbered {
		field = street
	}
	if w.count == 0 {
		return field
	}
	return w.qualify(field)
}

// takeGlued is take for names such as customername and HOMEADDRESS.
func (w *words) takeGlued() Field {
	for _, ending := range [...]string{"name", "address"} {
		if w.count > 0 && w.length-int(w.starts[w.count-1]) > len(ending) && string(w.text[w.length-len(ending):w.length]) == ending {
			w.length -= len(ending)
			return fields()[ending]
		}
	}
	return None
}

// qualify judges a term by the words that are left before it.
func (w *words) qualify(field Field) Field {
	switch field {
	case bareName:
		if last := w.last(); last == "my" || last == "your" || last == "billing" || last == "shipping" || w.take() == role {
			return roleName
		}
		return None
	case personName:
		if w.take() == thing {
			return None
		}
	case address:
		if isMachineWord(w.last()) {
			return None
		}
	case addressPart:
		if before := w.take(); before == address || before == street {
			return street
		}
		return None
	case namePart, datePart:
		return None
	}
	return field
}
