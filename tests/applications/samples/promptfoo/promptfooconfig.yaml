prompts:
  - file://prompts/route.txt
providers:
  - id: openai:gpt-4o-mini
    config:
      max_tokens: 16
defaultTest:
  vars:
    shop: Homeware Direct
  assert:
    - $ref: '#/assertionTemplates/oneWord'
assertionTemplates:
  oneWord:
    type: regex
    value: ^\w+$
tests: file://tests.csv
