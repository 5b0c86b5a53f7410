package detect

import "strings"

// keyFormat is a vendor's prefix and the characters that follow it.
type keyFormat struct {
	prefix            string
	body              class
	shortest, longest int
	kind              Kind
}

// keyFormats lists a longer prefix before one that it starts with.
var keyFormats = [...]keyFormat{
	{"sk-ant-", urlSafe, 20, unbounded, AnthropicKey},
	{"sk-or-v1-", alnum, 32, unbounded, APIKey}, // OpenRouter
	{"sk-proj-", urlSafe, 20, unbounded, OpenAIKey},
	{"sk-svcacct-", urlSafe, 20, unbounded, OpenAIKey},
	{"sk-admin-", urlSafe, 20, unbounded, OpenAIKey},
	{"sk-", urlSafe, 20, unbounded, OpenAIKey},
	{"AKIA", upper | digit, 16, 16, AWSKey},
	{"ASIA", upper | digit, 16, 16, AWSKey},
	{"ABIA", upper | digit, 16, 16, AWSKey},
	{"ACCA", upper | digit, 16, 16, AWSKey},
	{"ABSK", alnum | base64Sign, 100, unbounded, AWSKey}, // Bedrock
	{"AIza", urlSafe, 30, 45, GoogleKey},
	{"ya29.", urlSafe | dot, 20, unbounded, GoogleKey},
	{"GOCSPX-", urlSafe, 24, 40, GoogleKey},
	{"ghp_", alnum, 20, 255, GitHubToken},
	{"gho_", alnum, 20, 255, GitHubToken},
	{"ghu_", alnum, 20, 255, GitHubToken},
	{"ghs_", alnum, 20, 255, GitHubToken},
	{"ghr_", alnum, 20, 255, GitHubToken},
	{"github_pat_", word, 22, 255, GitHubToken},
	{"glpat-", urlSafe | dot, 20, unbounded, GitLabToken},
	{"gldt-", urlSafe, 20, unbounded, GitLabToken},
	{"glrt-", urlSafe | dot, 20, unbounded, GitLabToken},
	{"glptt-", urlSafe, 20, unbounded, GitLabToken},
	{"glcbt-", urlSafe, 20, unbounded, GitLabToken},
	{"xoxb-", urlSafe, 15, unbounded, SlackToken},
	{"xoxp-", urlSafe, 15, unbounded, SlackToken},
	{"xoxa-", urlSafe, 15, unbounded, SlackToken},
	{"xoxr-", urlSafe, 15, unbounded, SlackToken},
	{"xoxs-", urlSafe, 15, unbounded, SlackToken},
	{"xoxe-", urlSafe, 15, unbounded, SlackToken},
	{"xoxc-", urlSafe, 15, unbounded, SlackToken},
	{"xapp-", urlSafe, 15, unbounded, SlackToken},
	{"sk_live_", alnum, 16, 255, StripeKey},
	{"sk_test_", alnum, 16, 255, StripeKey},
	{"rk_live_", alnum, 16, 255, StripeKey},
	{"rk_test_", alnum, 16, 255, StripeKey},
	{"whsec_", alnum | base64Sign, 24, 255, StripeKey},
	{"hf_", alnum, 30, 40, APIKey},                          // Hugging Face
	{"gsk_", alnum, 40, 64, APIKey},                         // Groq
	{"xai-", alnum, 60, 100, APIKey},                        // xAI
	{"pplx-", alnum, 40, 64, APIKey},                        // Perplexity
	{"r8_", alnum, 35, 40, APIKey},                          // Replicate
	{"nvapi-", urlSafe, 40, 100, APIKey},                    // NVIDIA
	{"lsv2_", word, 32, 64, APIKey},                         // LangSmith
	{"pcsk_", word, 40, 100, APIKey},                        // Pinecone
	{"tvly-", urlSafe, 30, 64, APIKey},                      // Tavily
	{"npm_", alnum, 36, 36, APIKey},                         // npm
	{"pypi-AgE", urlSafe, 50, unbounded, APIKey},            // PyPI
	{"rubygems_", hex, 48, 48, APIKey},                      // RubyGems
	{"dckr_pat_", urlSafe, 24, 64, APIKey},                  // Docker Hub
	{"ATATT", urlSafe, 100, unbounded, APIKey},              // Atlassian
	{"ATBB", alnum, 28, 40, APIKey},                         // Bitbucket
	{"dop_v1_", hex, 64, 64, APIKey},                        // DigitalOcean
	{"doo_v1_", hex, 64, 64, APIKey},                        // DigitalOcean
	{"dapi", hex, 32, 32, APIKey},                           // Databricks
	{"LTAI", alnum, 16, 20, APIKey},                         // Alibaba Cloud
	{"hvs.", urlSafe, 24, unbounded, APIKey},                // Vault
	{"SG.", urlSafe | dot, 60, 70, APIKey},                  // SendGrid
	{"SK", hex, 32, 32, APIKey},                             // Twilio
	{"shpat_", hex, 32, 32, APIKey},                         // Shopify
	{"shpss_", hex, 32, 32, APIKey},                         // Shopify
	{"lin_api_", alnum, 40, 40, APIKey},                     // Linear
	{"ntn_", alnum, 40, 50, APIKey},                         // Notion
	{"sbp_", hex, 40, 40, APIKey},                           // Supabase
	{"glsa_", word, 41, 41, APIKey},                         // Grafana
	{"ops_eyJ", alnum | base64Sign, 250, unbounded, APIKey}, // 1Password
	{"sq0atp-", urlSafe, 22, 60, APIKey},                    // Square
	{"sq0csp-", urlSafe, 43, 43, APIKey},                    // Square
	{"key-", hex, 32, 32, APIKey},                           // Mailgun
	{"AGE-SECRET-KEY-1", upper | digit, 58, 58, PrivateKey}, // age
}

// keyStarts holds, for each first byte, a bit for each second byte that some prefix goes on with.
var keyStarts = func() (table [256]uint64) {
	for _, f := range keyFormats {
		table[f.prefix[0]] |= 1 << (f.prefix[1] % 64)
	}
	return table
}()

// token checks the long run of base64 characters that starts at start, and returns how far it read.
func (sc *scanner) token(start int) int {
	s := sc.s
	end := s.skip(start, tokenish)
	if s.at(start-1) == '.' { // A prefix such as "ya29." stands before the run.
		if keyEnd, ok := sc.vendorKey(s.skipBack(start-1, alnum, len("ya29"))); ok {
			return max(end, keyEnd)
		}
	}
	if host := "hooks.slack."; strings.HasSuffix(s.behind(start), host) && s.hasPrefix(start, "com/services/T") {
		sc.add(start+len("com/services/"), end, SlackToken)
		return end
	}
	first := start
	if s.at(start-1) == '\\' && s.oneOf(start, "nrt") {
		first++
	} else if s.at(start-1) == '%' && s.is(start, digit) {
		first += len("3D")
	}
	found := false
	for i := first; i+shortestToken/2 <= end; {
		read, ok := sc.vendorKey(i)
		if read == 0 && s.at(i) == 'e' {
			read, ok = sc.jwt(i)
		}
		// A long stretch that was read in vain is not read again from each of its hyphens.
		if found = found || ok; ok || read-i > longestRandom {
			i, end = read, max(end, read)
		}
		i = s.skip(i, alnum) + 1
	}
	if !found {
		sc.unprefixedKey(first, end)
	}
	return end
}

// vendorKey checks for a key that starts at i, and says how far it read.
func (sc *scanner) vendorKey(i int) (end int, found bool) {
	s := sc.s
	if keyStarts[s.at(i)]&(1<<(s.at(i+1)%64)) == 0 {
		return 0, false
	}
	for k := range keyFormats {
		f := &keyFormats[k]
		if f.prefix[0] != s.at(i) || !s.hasPrefix(i, f.prefix) {
			continue
		}
		start := i + len(f.prefix)
		read := s.skipWithin(start, f.body, start+f.longest)
		end = s.skipBack(read, dot, read-start)
		if end-start < f.shortest || s.is(end, alnum) || !isKeyBody(f, s.slice(start, end)) {
			return read, false
		}
		if f.body&base64Sign != 0 {
			end = paddingEnd(s, end)
		} else if f.prefix == "ATATT" && s.at(end) == '=' {
			end = s.skip(end+1, alnum)
		}
		sc.add(i, end, f.kind)
		return end, true
	}
	return 0, false
}

// isKeyBody tells a key from words that happen to follow a prefix, as in sk-learn-model-selection-v2.
func isKeyBody(f *keyFormat, body string) bool {
	if f.prefix == "hf_" || f.prefix == "npm_" {
		return !readsAsWords(body)
	}
	if f.body&(hyphen|underscore) == 0 {
		return true
	}
	longest := 0
	for i := 0; i < len(body); i++ {
		end := skip(body, i, alnum)
		longest, i = max(longest, end-i), end
	}
	return longest >= 16 || has(body, digit) && (has(body, upper) || longest >= 10 || f.kind == SlackToken) || has(body, upper) && has(body, lower) && f.prefix != "sk-"
}

// jwt checks for a JSON Web Token that starts at start, and says how far it read.
func (sc *scanner) jwt(start int) (end int, found bool) {
	s := sc.s
	if !s.hasPrefix(start, "eyJ") && !s.hasPrefix(start, "eyA") && !s.hasPrefix(start, "ewo") {
		return 0, false
	}
	end, parts := s.skip(start, urlSafe), 1
	// An encrypted token has five parts, of which the second may be empty.
	most := 5
	if s.hasPrefix(end, ".e") {
		most = 3
	}
	for ; parts < most && s.at(end) == '.' && (parts < 3 || s.is(end+1, urlSafe)); parts++ {
		end = paddingEnd(s, s.skip(end+1, urlSafe))
	}
	if parts < 3 {
		return end, false
	}
	sc.add(start, end, JWT)
	return end, true
}

func paddingEnd(s *input, i int) int {
	for n := 0; n < 2 && s.at(i) == '='; n++ {
		i++
	}
	return i
}
