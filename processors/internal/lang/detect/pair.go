package detect

// pairedValue checks the value after the separator at i, whose own name is "value". What it is stands just before, as
// in `name: DB_PASSWORD` or `key="ApiSecret"`.
func (sc *scanner) pairedValue(nameStart, i int) {
	s := sc.s
	back := func(i int, c class) int { return s.skipBack(i, c, widestPadding) }
	labelEnd := back(nameStart, space|quote)
	if s.at(labelEnd-1) == ',' {
		labelEnd = s.skipBack(labelEnd-1, quote, 1)
	}
	labelStart := s.skipBack(labelEnd, dotted, longestName)
	separator := s.skipBack(labelStart, blank|quote, 4) - 1
	if !s.oneOf(separator, ":=") {
		return
	}
	keyEnd := s.skipBack(separator, blank|quote, 2)
	if level := secrecyOf(s.slice(labelStart, labelEnd)); level != notSecret &&
		wordList(" name key ").has(s.slice(s.skipBack(keyEnd, letter, len("name")), keyEnd)) && !sc.blockValue(nameStart, i) {
		_, startsLine := column(s, nameStart)
		sc.value(level, s.skip(i+1, blank), startsLine && s.at(labelEnd) != ',' && !s.is(labelEnd, quote), false)
	}
}

// setter checks a call such as define('DB_PASSWORD', '…'), whose first quote is at i.
func (sc *scanner) setter(i int) {
	const setters wordList = " define setenv putenv getenv setproperty "
	s := sc.s
	if !setters.has(s.slice(s.skipBack(i-1, letter, len("setproperty")), i-1)) {
		return
	}
	end := s.skipWithin(i+1, dotted, i+longestName)
	if level := secrecyOf(s.slice(i+1, end)); level != notSecret && s.at(end) == s.at(i) && s.at(end+1) == ',' {
		if from, to, ok := quoted(s, s.skipWithin(end+2, blank, end+widestPadding)); ok {
			sc.literal(level, from, to)
		}
	}
}
