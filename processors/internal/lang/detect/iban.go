package detect

import "strings"

// ibanLengths gives each country's code and length, from the SWIFT registry and the national formats outside it.
const ibanLengths = "AD24 AE23 AL28 AO25 AT20 AZ28 BA20 BE16 BF28 BG22 BH22 BI27 BJ28 BR29 BY28 CF27 CG27 CH21 CI28 CM27 CR22 CV25 " +
	"CY28 CZ24 DE22 DJ27 DK18 DO28 DZ26 EE20 EG29 ES24 FI18 FK18 FO18 FR27 GA27 GB22 GE22 GI23 GL18 GQ27 GR27 GT28 GW25 " +
	"HN28 HR21 HU28 IE22 IL23 IQ23 IR26 IS26 IT27 JO30 KM27 KW30 KZ20 LB28 LC32 LI21 LT20 LU20 LV21 LY25 MA28 MC27 MD24 " +
	"ME22 MG27 MK19 ML28 MN20 MR27 MT31 MU30 MZ25 NE28 NI28 NL18 NO15 OM23 PK24 PL28 PS29 PT25 QA29 RO24 RS22 RU33 SA24 " +
	"SC31 SD18 SE24 SI19 SK24 SM27 SN28 SO23 ST25 SV28 TD27 TG28 TL23 TN24 TR26 UA29 VA22 VG24 XK20 YE30 "

// iban checks the two letters and two digits at start.
func (sc *scanner) iban(start int) {
	s := sc.s
	if !s.startsWord(start, alnum) && !hasSuffixFold(s.behind(start), "iban") {
		return
	}
	country := [2]byte{s.at(start) &^ 0x20, s.at(start+1) &^ 0x20}
	entry := strings.Index(ibanLengths, view(country[:]))
	if entry < 0 {
		return
	}
	length := atoi(ibanLengths[entry+2 : entry+4])
	end, remainder := start+4, 0
	for range length - 4 {
		if gap, width := readGap(s, end); gap == ' ' || gap == '-' {
			end += width
		}
		if !s.is(end, alnum) {
			return
		}
		remainder = mod97(remainder, s.at(end))
		end++
	}
	for i := range 4 {
		remainder = mod97(remainder, s.at(start+i))
	}
	if remainder != 1 || s.is(end, alnum) {
		return
	}
	// One in 97 short hashes that start like a country would pass.
	if value := s.slice(start, end); s.is(start, lower) && all(value, hex|hyphen) && has(value[2:], letter) {
		return
	}
	sc.add(start, end, IBAN)
	sc.ibanEnd = end
}

func mod97(remainder int, b byte) int {
	if b <= '9' {
		return (remainder*10 + int(b-'0')) % 97
	}
	return (remainder*100 + int(b&^0x20-'A') + 10) % 97
}
