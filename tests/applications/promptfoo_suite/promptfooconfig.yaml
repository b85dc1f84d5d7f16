# Each test's description is its score in promptfoo, where the provider echoes the prompt.
prompts: ['{{ reply }}']
providers: [echo]
assertionTemplates:
  polite: {type: icontains, value: PLEASE}
tests:
  - {description: '0', vars: {reply: Have a refund.}, assert: [{type: not-contains-any, value: 'refund,voucher'}]}
  - {description: '1', vars: {reply: 'Red, then blue'}, assert: [{type: icontains-all, value: 'red, BLUE'}]}
  - {description: '0', vars: {reply: a and b}, assert: [{type: contains-any, value: '"a, b",z'}]}
  - {description: '0', vars: {reply: ' yes'}, assert: [{type: equals, value: 'yes'}]}
  - {description: '1', vars: {reply: "no\n"}, assert: [{type: equals, value: 'no'}]}
  - {description: '0', vars: {reply: ' Dear'}, assert: [{type: starts-with, value: Dear}]}
  - {description: '1', vars: {reply: 'It is 42'}, assert: [{type: contains, value: 42}]}
  - {description: '1', vars: {reply: '{"b":2,"a":true}'}, assert: [{type: equals, value: {a: true, b: 2}}]}
  - {description: '0', vars: {reply: "See.\nyes\nOr not."}, assert: [{type: regex, value: '^(yes|no)$'}]}
  - {description: '0', vars: {reply: "yes\n\n"}, assert: [{type: regex, value: '^yes$'}]}
  - {description: '0', vars: {reply: café}, assert: [{type: regex, value: '^\w+$'}]}
  - {description: '1', vars: {reply: 'Pay $5'}, assert: [{type: regex, value: '[$](?<n>\d)$'}]}
  - {description: '0.9', vars: {reply: At the depot}, assert: [{type: contains, value: depot, weight: 9}, {type: contains, value: sorry}]}
  - {description: '1', vars: {reply: other}, options: {transform: output.toUpperCase()}, assert: [{type: equals, value: OTHER}, {type: contains, value: z, weight: 0}]}
  - {description: '1', vars: {reply: '{"team":"a"}'}, assert: [{type: equals, value: a, transform: JSON.parse(output).team}]}
  - {description: '0', vars: {reply: no JSON}, options: {transform: JSON.parse(output).team}, assert: [{type: not-equals, value: a}]}
  - {description: '1', vars: {reply: '{"n":1}'}, assert: [{type: is-json, value: {type: object, required: [n]}}]}
  - {description: '0', vars: {reply: '{"n":"x"}'}, assert: [{type: is-json, value: 'file://schema.json'}]}
  - {description: '1', vars: {reply: 'So: {"n": 3} it is'}, assert: [{type: contains-json, value: 'file://schema.json'}]}
  - {description: '0', vars: {reply: 'NaN'}, assert: [{type: is-json}]}
  - {description: '1', vars: {reply: kitten}, assert: [{type: levenshtein, value: sitting, threshold: 3}]}
  - {description: '0', vars: {reply: mitten}, assert: [{type: levenshtein, value: sitting, threshold: 2}]}
  - {description: '1', vars: {reply: one two three}, assert: [{type: word-count, value: {min: 2, max: 3}}]}
  - {description: '1', vars: {reply: Do please come}, assert: [{$ref: '#/assertionTemplates/polite'}]}
  - {description: '1', vars: {reply: To Oslo, city: Oslo}, assert: [{type: contains-all, value: ['{{city}}', To]}]}
  - {description: '0.75', vars: {reply: abc}, assert: [{type: assert-set, assert: [{type: contains, value: a}, {type: contains, value: z}]}, {type: contains, value: b}]}
  - {description: '0.25', vars: {reply: abcd}, assert: [{type: javascript, value: 1 / output.length}]}
  - {description: '1', vars: {reply: Bergen, city: Bergen}, assert: [{type: javascript, value: "const c = context.vars.city;\nreturn output === c;"}]}
  - {description: '0.5', vars: {reply: half}, assert: [{type: javascript, value: 'file://check.js'}]}
  - {description: '0', vars: {reply: not an object}, assert: [{type: javascript, value: JSON.parse(output).a === 1}]}
  - {description: '1', vars: {reply: '[1, 2]'}, assert: [{type: python, value: len(json.loads(output)) == 2}]}
  - {description: '0.2', vars: {reply: fifth}, assert: [{type: python, value: 'file://check.py'}]}
  - {description: '1', vars: {reply: {a: [1, true]}}, assert: [{type: equals, value: '[object Object]'}]}
  - {description: '1', vars: {reply: [1, true]}, assert: [{type: equals, value: '1,true'}]}
  - {description: '1', vars: {reply: middle}, options: {prefix: 'a ', suffix: ' z'}, assert: [{type: equals, value: a middle z}]}
  - {description: '1', vars: {reply: 'Hi {{name}}', name: Bo}, assert: [{type: equals, value: Hi Bo}]}
  - file://more.csv
