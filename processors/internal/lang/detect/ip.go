package detect

import (
	"net/netip"
	"strings"
)

const (
	networkWords wordList = " ip ips ipv pv addr address addresses host hostname server dns nameserver gateway ping ssh client peer proxy remote" +
		" inet cidr subnet route connect connection connected src dst resolver blocked login ipaddress "
	releaseWords wordList = " version versions update updated upgrade upgraded downgrade bump bumped patch patched released oid "
	versionWords wordList = " version versions ver v rev revision release build firmware upgrade upgraded section sections sec chapter clause" +
		" paragraph figure table oid rfc § "
)

func (sc *scanner) ipv4(n *number) int {
	if n.count < 4 || n.gap(4) != '.' {
		return 0
	}
	s, start, end := sc.s, n.groups[0].start, n.groups[3].end
	var octets [4]int
	padded := false
	for i, g := range n.groups[:4] {
		if octets[i] = atoi(s.slice(g.start, g.end)); n.size(i) > 3 || octets[i] > 255 {
			return 0
		}
		padded = padded || n.size(i) > 1 && s.at(g.start) == '0'
	}
	// tcpdump writes a port as a fifth group.
	hasPort := s.at(end) == ':' && s.is(end+1, digit) || n.count > 4 && n.groups[4].gap == '.' && octets[0] > 9 && n.size(4) >= 4 && n.size(4) <= 5
	if s.is(end, letter) || s.at(end) == '.' && s.is(end+1, digit) && !hasPort {
		return 0
	}
	// These name no machine, and a coding agent needs to read them.
	if octets[0] == 0 && octets[1] == 0 || octets == [4]int{127, 0, 0, 1} || octets[0] == 255 && octets[1] == 255 {
		return end
	}
	if !hasPort && !strings.HasSuffix(s.behind(start), "//") {
		// Words such as "table" and "build" also stand before addresses, and versions and sections rarely start so high.
		high := octets[0] >= 30 && octets[1] >= 30
		if label := sc.label(start); versionWords.has(label) && (!high || releaseWords.has(label)) || octets[0] < 20 && sc.mentions(start, 4, releaseWords) && !sc.mentions(start, 3, networkWords) {
			return end
		}
		if (padded || looksLikeVersion(s, start, end, octets)) && !sc.mentions(start, 4, networkWords) && !strings.EqualFold(sc.label(start), "from") {
			return 0
		}
	}
	sc.add(start, end, IPv4)
	return end
}

// looksLikeVersion reports whether four numbers are likelier a version or a section number than an address.
func looksLikeVersion(s *input, start, end int, o [4]int) bool {
	if o[0] == 192 || o[0] == 172 || o[0] == 10 && o[1] == 0 && o[2] < 10 {
		return false
	}
	if s.oneOf(start-1, "-_") && s.is(start-2, letter) || // name-1.2.3.4
		s.at(start-1) == '=' && s.oneOf(start-2, "=<>~") ||
		s.at(start-1) == '/' && s.is(start-2, letter) && (o[1] == 0 || o[0] < 10) || // Chrome/120.0.0.0
		s.at(start-1) == '.' && s.is(start-3, digit) || o[0] < 10 && isDecimalAt(s, start-2) && isDecimalAt(s, end+3) || // an SVG path
		s.oneOf(end, "-+~") && s.is(end+1, alnum) && o[0] < 10 && o[1] < 30 {
		return true
	}
	switch o {
	case [4]int{1, 1, 1, 1}, [4]int{8, 8, 8, 8}, [4]int{8, 8, 4, 4}, [4]int{9, 9, 9, 9}, [4]int{1, 2, 3, 4}:
		return false
	}
	return o[0] == 0 || o[0] != 10 && o[0] < 30 && o[1] < 20 && o[2] < 20 && o[3] < 30 || o[0] < 10 && o[1] < 10 && o[3] < 10
}

// isDecimalAt reports whether the byte at i is part of a number with a point that is too short for an address.
func isDecimalAt(s *input, i int) bool {
	if !s.is(i, digit|dot) {
		return false
	}
	points := strings.Count(s.slice(s.skipBack(i, digit|dot, 16), s.skipWithin(i, digit|dot, i+16)), ".")
	return points == 1 || points == 2
}

const longestIPv6 = len("ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255")

// ipv6 checks the run of hex digits and colons around the colon at i.
func (sc *scanner) ipv6(i int) {
	s := sc.s
	if i < sc.ipv6End || !s.is(i+1, hex) && s.at(i+1) != ':' {
		return
	}
	start := s.skipBack(i, hex, len("ffff"))
	if !s.startsWord(start, word) { // The colon ends a label, as in "addr:2001:db8::1".
		if s.at(i+1) == ':' {
			sc.ipv6End = i + 2
		}
		return
	}
	if start == i && s.at(i+1) != ':' {
		return
	}
	end, colons := i, 0
	for ; s.is(end, hex) || s.at(end) == ':' || s.at(end) == '.' && s.is(end+1, digit); end++ {
		if s.at(end) == ':' {
			colons++
		}
	}
	sc.ipv6End = end
	if s.is(end, word) {
		last := s.lastIndex(end, ':')
		if colons != 8 {
			return
		}
		end, colons = last, colons-1
	} else if s.at(end-1) == ':' && s.at(end-2) != ':' {
		end, colons = end-1, colons-1
	} else if colons == 8 && !strings.Contains(s.slice(start, end), "::") { // A port follows.
		end, colons = s.lastIndex(end, ':'), colons-1
	}
	text := s.slice(start, end)
	if len(text) > longestIPv6 || !looksLikeIPv6(text, colons) {
		return
	}
	if addr, err := netip.ParseAddr(strings.Clone(text)); err == nil && !addr.Unmap().IsLoopback() {
		sc.add(start, end, IPv6)
	}
}

// looksLikeIPv6 tells addresses from slices such as x[1::2], scoped names such as Face::add, and hardware addresses.
func looksLikeIPv6(text string, colons int) bool {
	if !strings.Contains(text, "::") {
		return (colons == 7 || colons == 6 && has(text, dot)) && len(text) != len("00:00:00:00:00:00:00:00") && len(text) > len("0:0:0:0:0:0:0:0") ||
			colons == 7 && text[2] != ':' && text[1] != ':'
	}
	if hasPrefixFold(text, "::ffff:") || hasPrefixFold(text, "64:ff9b:") {
		return true
	}
	first := strings.IndexByte(text, ':')
	if !has(text, digit) || len(text) <= len("fe80::") {
		return false
	}
	return colons >= 4 || first == 4 && (oneOf(text, 0, "fF") || oneOf(text, 0, "23") && (colons > 2 || !all(text[:4], digit) || text[:4] == "2001")) ||
		colons == 3 && first >= 3 && len(text) > 12
}
