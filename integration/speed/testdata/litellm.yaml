model_list:
  - model_name: m
    litellm_params: {model: openai/m, api_base: os.environ/PROVIDER_URL, api_key: none}
guardrails:
  - guardrail_name: pii
    litellm_params:
      guardrail: litellm_content_filter
      mode: [pre_call, post_call]
      default_on: true
      patterns:
        - {pattern_type: prebuilt, action: MASK, pattern_name: email}
        - {pattern_type: prebuilt, action: MASK, pattern_name: us_phone}
        - {pattern_type: prebuilt, action: MASK, pattern_name: us_ssn}
        - {pattern_type: prebuilt, action: MASK, pattern_name: credit_card}
        - {pattern_type: prebuilt, action: MASK, pattern_name: aws_access_key}
        - {pattern_type: prebuilt, action: MASK, pattern_name: github_token}
