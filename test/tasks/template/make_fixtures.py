"""Records what transformers renders, for template_test.cc.

make_fixtures.py                     writes rendered.jsonl, from the templates below
make_fixtures.py OUT.jsonl FILE...   renders other templates, such as real models', on several conversations;
                                     XG_TEMPLATE_FIXTURES=OUT.jsonl makes the test read those
"""

import json
import re
import sys
from pathlib import Path

from transformers.utils.chat_template_utils import _compile_jinja_template

PLACE = {"type": "string", "description": 'A town\'s name, as in "Malmö"', "enum": ["a", "b"]}
DAYS = {"type": "array", "description": "When", "items": {"type": "integer", "minimum": 0.5}}
PARAMETERS = {"type": "object", "properties": {"place": PLACE, "days": DAYS}, "required": ["place"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "<Forecast>", "parameters": PARAMETERS}}]
FUNCTION = {"name": "weather", "arguments": {"place": "Zürich", "days": [1, 2.5], "all": True, "unit": None}}
CALL = {"id": "abcdefghi", "type": "function", "function": FUNCTION}
SYSTEM = {"role": "system", "content": "Be brief.\n"}
ASKING = {"role": "user", "content": "  Is it 晴れ?\n{{ 1 }} "}
TURNS = [ASKING, {"role": "assistant", "content": "<think>\nHm\n</think>\n\nYes."}, {"role": "user", "content": "Why?"}]
CALLING = [
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "name": "weather", "tool_call_id": "abcdefghi", "content": '{"rain": false}'},
]
CONVERSATIONS = [
    {"messages": [ASKING]},
    {"messages": [SYSTEM, *TURNS], "enable_thinking": False},
    {"messages": TURNS[:2], "add_generation_prompt": False},
    {"messages": [ASKING, ASKING]},
    {"messages": [{"role": "user", "content": [{"type": "text", "text": "Hi "}, {"type": "text", "text": "you"}]}]},
    {"messages": [ASKING], "tools": TOOLS},
    {"messages": [SYSTEM, ASKING, *CALLING], "tools": TOOLS},
    {"messages": [ASKING, *CALLING, *TURNS[1:]], "tools": TOOLS},
]
TRUSTED = {"bos_token": "<s>", "eos_token": "</s>", "add_generation_prompt": True}

VARIABLES = {"m": TURNS, "call": FUNCTION, "days": DAYS, "s": " Straße ΟΔΟΣ o'neil-b\u2003", "huge": 2**64 - 1}
EXPRESSIONS = r"""
1 + 2 * 3 ** 2, 7 // -2, -7 % 3, 7 / 2, 7.5 // 2, -2 ** 2, 2 ** -1, 1_000, true + 1, 1 ~ 2 * 3
1e16, 1e15, 0.0001, 0.00001, 1.5e-7, -0.0, 0.1 + 0.2, 5e-324, 123.0, huge, huge | tojson
1 < 2 < 2, 'a' < 'b', [1, 2] <= [1, 2], 1 == 1.0, (1,) == [1], 'a' not in 'abc', 'name' in call, 1 in nothing
0 or '' or none, 1 and 'x', not 1 in [1], 'a' if false, 'a' if false else 'b' if true else 'c'
'a' 'b', '\n\x41\u00e9\101\q\'', "it's", '"\'', '\u200b\x7f\U0001F600', (), (1,), {'a': {1: none}, 'a': [2]}
m[0].role, m[-1]['role'], m.0.role, m[9], m[0].nothing, none.x, s[2], s[::-1], s[-3:], s[1:99:3], m[:0], s[5:1:-2]
days.items is callable, days['items'], call['items'] is defined, days.get('type'), days.get('x', 1), m.append
days.keys() | list, days.values() | first, days.items() | list | last, days | items | first, days | length
s.strip(), s.lstrip(' St'), s.rstrip(), s.split(), s.split('e', 1), s.split(none, 1), s.rsplit(' ', 1), ''.split(',')
s.upper(), s.lower(), s.title(), s | title, s.strip().capitalize(), 'ßa' | capitalize, 'a' is lower, 'A1' is upper
s.startswith((' S', 'x')), s.endswith('b'), s.find('e'), s.rfind('e'), s.count('e'), s.index('ß'), [1, 2].index(2)
'aaa'.replace('a', 'b', 2), 'ab' | replace('', '-'), 'a\r\nb\n\nc\n'.splitlines(), '-'.join('abc'), 'ab' * 2, 2 * [1]
'{} {{}} {x}'.format(1, x='y'), '%s=%d%%' % ('a', 2), '%s' | format([1]), 'ab'.removeprefix('a'), 'ab'.removesuffix('a')
call | tojson, call | tojson(indent=2), call | tojson(true, separators=(',', ':'), sort_keys=true)
'\U0001F600\x7f\x01' | tojson(ensure_ascii=true), {1: [], none: {}} | tojson(indent='\t'), call | string
m | selectattr('role', 'equalto', 'user') | map(attribute='content') | map('trim') | join('|')
m | rejectattr('role', 'in', ['user']) | list | length, [0, 1, 2] | select | list, [1, 2] | reject('odd') | list
[call] | map(attribute='arguments.days.1') | list, m | map(attribute='x', default=1) | sum, none | select | list
'yes' if [] | select else 'no', [1, 2] | reverse | first, 'ab' | reverse, [] | first, 'ab' | last, 'ab' | list
['b', 'A', 'a'] | sort, ['b', 'A', 'a'] | unique | list, [2, 3, 1] | sort(reverse=true), [2, 3] | max, [2, 3] | min
{'b': 1, 'A': 2} | dictsort, {'b': 1, 'A': 2} | dictsort(by='value'), m | sort(attribute='role') | first
nothing | default('d'), '' | d('e', true), none | default(1), nothing | length, nothing | trim, -2.5 | abs
' 12 ' | int, '1.9' | int, 'x' | int(7), 2.9 | int, '1e3' | float, none | float, 1 | string
'a\n\nb' | indent, 'a\n\nb' | indent(2, true, true), '<' | e | e, '<' + '>' | safe, '<' ~ '>' | safe
nothing is iterable, 'a' is sequence, call is mapping, true is number, true is integer, 1 is true, 4 is divisibleby 2
none is not none, 1 is sameas true, 1 is in [1], 2 is gt(1), 1.0 is float, nothing is undefined and 1 is ne 2
range(3) | list, range(5, 0, -2) | list, range(4)[::-1] | list, dict({'a': 1}, b=2), tools, strftime_now('%%')
nothing.x
nothing + 1
'a' + 1
1 / 0
m | select | length
m.pop()
none | length
nothing | tojson
raise_exception('No')
1 +
"""
TEMPLATES = [
    *(f"{{{{ {line} }}}}" for line in EXPRESSIONS.strip().split("\n")),
    "a\r\n  {% if true %}\n  b\n\t{# c #}\n {% endif %}  d {% if 1 %} e{% endif %}\n\n",
    "a \n {%- if 1 -%} \n b {%+ endif +%}\n  {{- 1 -}}\n  {{ 2 }}\n  {#- c -#} d\n  {%+ if 1 %}{% endif %}",
    "{% raw %}\n{{ a }}{% if %}\n {% endraw %}\nb {{ {'a': {'b': '}}'}}.a.b }} { { #}",
    "{% if 0 %}a{% elif none %}b{% elif 'x' %}c{% else %}d{% endif %}{% if [] %}a{% else %}b{% endif %}",
    "{% for x in 'abc' %}{{ loop.index, loop.revindex0, loop.last, loop.previtem, loop.nextitem }}{% endfor %}",
    "{% for x in range(9) if x is odd %}{{ loop.cycle('a', 'b') }}{{ loop.length }}{{ loop['first'] }}{% endfor %}",
    "{% for x in [1, 2, 3] %}{% if x == 1 %}{% continue %}{% endif %}{{ x }}{% break %}{% else %}e{% endfor %}",
    "{% for k, (a, b) in {'k': 'xy'}.items() %}{{ k, a, b }}{% endfor %}{% for x in nothing %}{% else %}e{% endfor %}",
    "{% set n = 0 %}{% for x in [1, 2] %}{% set n = n + x %}{{ n }}{% endfor %}{{ n }}{% set a, b = 1, 2 %}{{ b }}",
    "{% set ns = namespace(done=false) %}{% for x in m if not ns.done %}{% set ns.done = 1 %}x{% endfor %}",
    "{% set g = [1, 2, 3] | select %}{{ g | first }}{{ g | list }}{{ g | list }}",
    "{% set t | upper | trim %} a{{ 1 }} {% set u = 1 %}{% endset %}{{ t, u }}{% filter upper %}b{% endfilter %}",
    "{% macro f(n, by=k) %}{{ n }}{{ f(n - by, by=by) if n > 0 }}{% endmacro %}{% set k = 2 %}{{ f(4) | length }}",
    "{% macro f(a) %}{{ a is defined }}{{ x }}{% endmacro %}{% for x in [1] %}{{ f() }}{% endfor %}",
    "{% generation %}{% set a = 1 %}{{ a }}{% endgeneration %}{{ a }}",
    "{% macro f() %}{% endmacro %}{{ f(1) }}",
    "{% for a, b in [[1]] %}{% endfor %}",
    "{% if 1 %}",
    "{% break %}",
    "{{ 'a }}",
]


def row(name, template, variables):
    try:
        text = _compile_jinja_template(template).render({"tools": None, "documents": None, **TRUSTED, **variables})
    except Exception:
        text = None
    given = json.dumps(variables, ensure_ascii=False)
    return json.dumps({"name": name, "template": template, "variables": given, "text": text}, ensure_ascii=False)


def used_by(template):
    return {name: value for name, value in VARIABLES.items() if name in re.findall(r"\w+", template)}


if len(sys.argv) > 1:
    target, files = Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]]
    rows = [row(file.name, file.read_text(), each) for file in files for each in CONVERSATIONS]
else:
    target = Path(__file__).parent / "rendered.jsonl"
    rows = [row("", template, used_by(template)) for template in TEMPLATES]
target.write_text("".join(f"{line}\n" for line in rows))
