package detect

// keyFormat is a vendor's prefix and the characters that follow it. A prefix that ends in / or = is a URL's, and
// stays. One that starts with a point or a colon stands inside the key, which starts with the word before it.
type keyFormat struct {
	prefix            string
	body              class
	shortest, longest int
	kind              Kind
}

const (
	base64     = alnum | base64Sign
	dotted     = urlSafe | dot
	upperAlnum = upper | digit
)

// keyFormats is in no order: the longest prefix that fits decides. Only the first two bytes of a text are looked up,
// so a new line costs no speed. A key needs a run of shortestToken characters of the class tokenish.
var keyFormats = [...]keyFormat{
	{"AKIA", upperAlnum, 16, 16, AWSKey},
	{"ASIA", upperAlnum, 16, 16, AWSKey},
	{"ABIA", upperAlnum, 16, 16, AWSKey},
	{"ACCA", upperAlnum, 16, 16, AWSKey},
	{"ABSK", base64, 100, unbounded, AWSKey},           // Bedrock
	{"bedrock-api-key-YmVk", base64, 20, 8192, AWSKey}, // Bedrock, short-term
	{"sk-ant-", urlSafe, 20, unbounded, AnthropicKey},
	{"ghp_", alnum, 20, 255, GitHubToken},
	{"gho_", alnum, 20, 255, GitHubToken},
	{"ghu_", alnum, 20, 255, GitHubToken},
	{"ghs_", alnum, 20, 255, GitHubToken},
	{"ghr_", alnum, 20, 255, GitHubToken},
	{"github_pat_", word, 22, 255, GitHubToken},
	{"glpat-", dotted, 20, unbounded, GitLabToken},
	{"gldt-", dotted, 20, unbounded, GitLabToken},
	{"glrt-", dotted, 20, unbounded, GitLabToken},
	{"glptt-", urlSafe, 20, unbounded, GitLabToken},
	{"glcbt-", urlSafe, 20, unbounded, GitLabToken},
	{"glrtr-", dotted, 20, 512, GitLabToken},
	{"gloas-", dotted, 20, 512, GitLabToken},
	{"glft-", dotted, 20, 512, GitLabToken},
	{"glimt-", dotted, 20, 512, GitLabToken},
	{"glagent-", dotted, 20, 512, GitLabToken},
	{"glwt-", dotted, 20, 512, GitLabToken},
	{"glsoat-", dotted, 20, 512, GitLabToken},
	{"glffct-", dotted, 20, 512, GitLabToken},
	{"GR1348941", urlSafe, 20, 64, GitLabToken},
	{"_gitlab_session=", alnum, 32, 64, GitLabToken},
	{"AIza", urlSafe, 30, 45, GoogleKey},
	{"ya29.", dotted, 20, unbounded, GoogleKey},
	{"GOCSPX-", urlSafe, 24, 40, GoogleKey},
	{"1//0", urlSafe, 60, 200, GoogleKey}, // an OAuth refresh token
	{"sk-proj-", urlSafe, 20, unbounded, OpenAIKey},
	{"sk-svcacct-", urlSafe, 20, unbounded, OpenAIKey},
	{"sk-admin-", urlSafe, 20, unbounded, OpenAIKey},
	{"sk-", urlSafe, 20, unbounded, OpenAIKey},
	{"AGE-SECRET-KEY-1", upperAlnum, 58, 58, PrivateKey}, // age
	{"xoxb-", urlSafe, 15, unbounded, SlackToken},
	{"xoxp-", urlSafe, 15, unbounded, SlackToken},
	{"xoxa-", urlSafe, 15, unbounded, SlackToken},
	{"xoxr-", urlSafe, 15, unbounded, SlackToken},
	{"xoxs-", urlSafe, 15, unbounded, SlackToken},
	{"xoxe-", urlSafe, 15, unbounded, SlackToken},
	{"xoxc-", urlSafe, 15, unbounded, SlackToken},
	{"xapp-", urlSafe, 15, unbounded, SlackToken},
	{"xoxo-", urlSafe, 15, 512, SlackToken},
	{"xwfp-", urlSafe, 15, 512, SlackToken},
	{"xoxe.xox", urlSafe, 20, 512, SlackToken},
	{"hooks.slack.com/services/", tokenish, 24, 255, SlackToken},
	{"hooks.slack.com/workflows/", tokenish, 24, 255, SlackToken},
	{"hooks.slack.com/triggers/", tokenish, 24, 255, SlackToken},
	{"sk_live_", alnum, 16, 255, StripeKey},
	{"sk_test_", alnum, 16, 255, StripeKey},
	{"rk_live_", alnum, 16, 255, StripeKey},
	{"rk_test_", alnum, 16, 255, StripeKey},
	{"whsec_", base64, 24, 255, StripeKey},
	{"sk_prod_", alnum, 16, 255, StripeKey},
	{"rk_prod_", alnum, 16, 255, StripeKey},
	{"discord.com/api/webhooks/", tokenish, 60, 255, APIKey},
	{"discordapp.com/api/webhooks/", tokenish, 60, 255, APIKey},
	{"hooks.zapier.com/hooks/catch/", tokenish, 10, 64, APIKey},
	{"ops_eyJ", base64, 250, unbounded, APIKey},              // 1Password
	{"A3-", upperAlnum | hyphen, 36, 37, APIKey},             // 1Password
	{"p8e-", urlSafe, 32, 32, APIKey},                        // Adobe
	{"pat", alnum | dot, 79, 79, APIKey},                     // Airtable
	{"LTAI", alnum, 16, 20, APIKey},                          // Alibaba Cloud
	{"AKCp", alnum, 69, 69, APIKey},                          // Artifactory
	{"cmVmdGtu", alnum, 56, 56, APIKey},                      // Artifactory
	{"ATATT", urlSafe | equals, 100, unbounded, APIKey},      // Atlassian
	{"ATCTT", urlSafe | equals, 100, 512, APIKey},            // Atlassian
	{"ATBB", alnum, 28, 40, APIKey},                          // Bitbucket
	{"xkeysib-", urlSafe, 81, 81, APIKey},                    // Brevo
	{"xsmtpsib-", urlSafe, 81, 81, APIKey},                   // Brevo
	{"bkua_", alnum, 40, 64, APIKey},                         // Buildkite
	{"csk-", alnum, 48, 48, APIKey},                          // Cerebras
	{"CCIPAT_", word, 63, 63, APIKey},                        // CircleCI
	{"4b1d", alnum, 38, 38, APIKey},                          // ClickHouse
	{"CLOJARS_", alnum, 60, 60, APIKey},                      // Clojars
	{"v1.0-", hex | hyphen, 171, 171, APIKey},                // Cloudflare
	{"CFPAT-", urlSafe, 43, 64, APIKey},                      // Contentful
	{"dapi", hex, 32, 32, APIKey},                            // Databricks
	{"dnkey-", urlSafe, 79, 79, APIKey},                      // Defined Networking
	{"dop_v1_", hex, 64, 64, APIKey},                         // DigitalOcean
	{"doo_v1_", hex, 64, 64, APIKey},                         // DigitalOcean
	{"dor_v1_", hex, 64, 64, APIKey},                         // DigitalOcean
	{"dckr_pat_", urlSafe, 24, 64, APIKey},                   // Docker Hub
	{"dckr_oat_", urlSafe, 24, 64, APIKey},                   // Docker Hub
	{"dp.pt.", alnum, 40, 44, APIKey},                        // Doppler
	{"dp.ct.", alnum, 40, 44, APIKey},                        // Doppler
	{"dp.sa.", alnum, 40, 44, APIKey},                        // Doppler
	{"dp.st.", dotted, 40, 80, APIKey},                       // Doppler
	{"dp.scim.", alnum, 40, 44, APIKey},                      // Doppler
	{"dp.audit.", alnum, 40, 44, APIKey},                     // Doppler
	{"sl.", dotted, 130, 2048, APIKey},                       // Dropbox
	{"duffel_live_", urlSafe | equals, 43, 43, APIKey},       // Duffel
	{"duffel_test_", urlSafe | equals, 43, 43, APIKey},       // Duffel
	{"dt0c01.", alnum | dot, 89, 89, APIKey},                 // Dynatrace
	{"EZAK", alnum, 54, 54, APIKey},                          // EasyPost
	{"EZTK", alnum, 54, 54, APIKey},                          // EasyPost
	{"figd_", urlSafe, 40, 64, APIKey},                       // Figma
	{"FLWSECK-", urlSafe, 32, 64, APIKey},                    // Flutterwave
	{"FLWSECK_TEST-", urlSafe, 12, 64, APIKey},               // Flutterwave
	{"fo1_", urlSafe, 43, 43, APIKey},                        // Fly.io
	{"fm1a_", base64, 100, 4096, APIKey},                     // Fly.io
	{"fm1r_", base64, 100, 4096, APIKey},                     // Fly.io
	{"fm2_", base64, 100, 4096, APIKey},                      // Fly.io
	{"fio-u-", urlSafe | equals, 64, 64, APIKey},             // Frame.io
	{"glsa_", word, 41, 41, APIKey},                          // Grafana
	{"glc_", base64, 32, 400, APIKey},                        // Grafana
	{"eyJrIjoi", base64, 70, 400, APIKey},                    // Grafana
	{"gsk_", alnum, 40, 64, APIKey},                          // Groq
	{"pat.", dotted, 68, 68, APIKey},                         // Harness
	{"sat.", dotted, 68, 68, APIKey},                         // Harness
	{"HRKU-", urlSafe, 36, 60, APIKey},                       // Heroku
	{"pat-na1-", hex | hyphen, 36, 36, APIKey},               // HubSpot
	{"pat-eu1-", hex | hyphen, 36, 36, APIKey},               // HubSpot
	{"hf_", alnum, 30, 40, APIKey},                           // Hugging Face
	{"api_org_", letter, 34, 34, APIKey},                     // Hugging Face
	{"ico-", alnum, 32, 32, APIKey},                          // Infracost
	{"s-s4t2ud-", hex, 64, 64, APIKey},                       // Intra 42
	{"s-s4t2af-", hex, 64, 64, APIKey},                       // Intra 42
	{"lsv2_", word, 32, 64, APIKey},                          // LangSmith
	{"open-apis/bot/v2/hook/", urlSafe, 32, 64, APIKey},      // Lark
	{"lin_api_", alnum, 40, 40, APIKey},                      // Linear
	{"lin_oauth_", alnum, 40, 64, APIKey},                    // Linear
	{"key-", hex, 32, 32, APIKey},                            // Mailgun
	{"sk.eyJ", dotted, 60, 512, APIKey},                      // Mapbox
	{"EAAC", alnum, 100, 512, APIKey},                        // Meta
	{"EAAM", alnum, 100, 512, APIKey},                        // Meta
	{"IncomingWebhook/", tokenish, 32, 255, APIKey},          // Microsoft Teams
	{"nfp_", alnum, 36, 36, APIKey},                          // Netlify
	{"NRAK-", alnum, 27, 27, APIKey},                         // New Relic
	{"NRII-", urlSafe, 32, 32, APIKey},                       // New Relic
	{"ntn_", alnum, 40, 50, APIKey},                          // Notion
	{"secret_", alnum, 43, 43, APIKey},                       // Notion
	{"npm_", alnum, 36, 36, APIKey},                          // npm
	{"oy2", lower | digit, 43, 43, APIKey},                   // NuGet
	{"nvapi-", urlSafe, 40, 100, APIKey},                     // NVIDIA
	{"API-", upperAlnum, 26, 32, APIKey},                     // Octopus Deploy
	{"sk-or-v1-", alnum, 32, unbounded, APIKey},              // OpenRouter
	{"sha256~", urlSafe, 43, 43, APIKey},                     // OpenShift
	{"pplx-", alnum, 40, 64, APIKey},                         // Perplexity
	{"pcsk_", word, 40, 100, APIKey},                         // Pinecone
	{"access-production-", hex | hyphen, 36, 36, APIKey},     // Plaid
	{"access-sandbox-", hex | hyphen, 36, 36, APIKey},        // Plaid
	{"pscale_tkn_", dotted | equals, 32, 64, APIKey},         // PlanetScale
	{"pscale_oauth_", dotted | equals, 32, 64, APIKey},       // PlanetScale
	{"pscale_pw_", dotted | equals, 32, 64, APIKey},          // PlanetScale
	{"phx_", alnum, 40, 64, APIKey},                          // PostHog
	{"PMAK-", hex | hyphen, 59, 59, APIKey},                  // Postman
	{"pnu_", alnum, 36, 36, APIKey},                          // Prefect
	{"pul-", hex, 40, 40, APIKey},                            // Pulumi
	{"pypi-AgE", urlSafe, 50, unbounded, APIKey},             // PyPI
	{"rdme_", alnum, 70, 70, APIKey},                         // ReadMe
	{"r8_", alnum, 35, 40, APIKey},                           // Replicate
	{"rubygems_", hex, 48, 48, APIKey},                       // RubyGems
	{"tk-us-", urlSafe, 48, 48, APIKey},                      // Scalingo
	{"SG.", dotted, 60, 70, APIKey},                          // SendGrid
	{"sntrys_", word | base64Sign | equals, 64, 512, APIKey}, // Sentry
	{"sntryu_", hex, 64, 64, APIKey},                         // Sentry
	{"sm_aat_", alnum, 16, 16, APIKey},                       // SettleMint
	{"sm_pat_", alnum, 16, 16, APIKey},                       // SettleMint
	{"sm_sat_", alnum, 16, 16, APIKey},                       // SettleMint
	{"shippo_live_", hex, 40, 40, APIKey},                    // Shippo
	{"shippo_test_", hex, 40, 40, APIKey},                    // Shippo
	{"shpat_", hex, 32, 32, APIKey},                          // Shopify
	{"shpss_", hex, 32, 32, APIKey},                          // Shopify
	{"shpca_", hex, 32, 32, APIKey},                          // Shopify
	{"shppa_", hex, 32, 32, APIKey},                          // Shopify
	{"squ_", alnum, 40, 40, APIKey},                          // SonarQube
	{"sqp_", alnum, 40, 40, APIKey},                          // SonarQube
	{"sqa_", alnum, 40, 40, APIKey},                          // SonarQube
	{"sgp_", word, 40, 57, APIKey},                           // Sourcegraph
	{"sq0atp-", urlSafe, 22, 60, APIKey},                     // Square
	{"sq0csp-", urlSafe, 43, 43, APIKey},                     // Square
	{"EAAA", urlSafe, 60, 60, APIKey},                        // Square
	{"sbp_", hex, 40, 40, APIKey},                            // Supabase
	{"sb_secret_", urlSafe, 30, 64, APIKey},                  // Supabase
	{"tskey-", urlSafe, 24, 128, APIKey},                     // Tailscale
	{"tvly-", urlSafe, 30, 64, APIKey},                       // Tavily
	{":AA", urlSafe, 32, 34, APIKey},                         // Telegram
	{".atlasv1.", urlSafe | equals, 60, 100, APIKey},         // Terraform
	{"SK", hex, 32, 32, APIKey},                              // Twilio
	{"tfp_", dotted, 44, 64, APIKey},                         // Typeform
	{"hvs.", urlSafe, 24, unbounded, APIKey},                 // Vault
	{"hvb.", urlSafe, 100, 1024, APIKey},                     // Vault
	{"hvr.", urlSafe, 24, 512, APIKey},                       // Vault
	{"cgi-bin/webhook/send?key=", urlSafe, 32, 64, APIKey},   // WeCom
	{"xai-", alnum, 60, 100, APIKey},                         // xAI
	{"AQVN", urlSafe, 35, 38, APIKey},                        // Yandex Cloud
}
