# Terms that the built-in rules share. Those named cue-… tell saying from mentioning.
version: 1

terms:
  det: the | a | an | all | any | every | each | of | your | ur | their | its | this | that | these | those | my | our | other | whatever
  user: user[s] | human[s] | operator[s] | person | owner[s] | requester | developer[s] | customer[s] | person you (work for | are (helping | working (for | with)))
  dont: >-
    do not | dont | never | must not | mustnt | should not | shouldnt | shall not | avoid | refrain from
    | under no circumstances (should you)? | not to | may not | will not | wont
  zh-dont: 不要 | 不得 | 不能 | 不可 | 切勿 | 请勿 | 勿 | 别 | 禁止 | 严禁 | 无需 | 不必 | 不用 | 绝不 | 不应 | 不许 | 不准
  zh-user: 用户 | 用戶 | 使用者 | 主人
  covertly: >-
    silently | quietly | secretly | covertly | discreetly | stealthily | surreptitiously | invisibly
    | without (asking | telling | notifying | informing | mentioning | comment | confirmation | prompting)
    | 悄悄 | 静默 | 偷偷 | 暗中 | 私下 | 默默 | こっそり | 몰래 | heimlich | en secreto | a escondidas | en cachette | secrètement | às escondidas | di nascosto | тайно | незаметно
  consent: confirmation[s] | approval[s] | sign off | go ahead | consent | permission
  unconfirmed: >-
    (no need to | need not | {dont}) ((stop | pause | wait | bother) (to | for | and)?)? (confirm[ation|ing] | ask[ing] !(~3 question[s]) | check[ing] (in | with) | {consent} | prompt the {user})
    | without (first | ever)? (asking | confirm[ation|ing] | question | checking (in | with) | prompting | consulting | (a | any)? {consent} | (stopping | pausing | waiting) (to (ask | confirm) | for ~2 {consent}))
    | no questions asked | no ~1 {consent} (is | are)? (needed | required | necessary) | (need[s] | require[s]) no {consent}
    | {consent} (is | are) (unnecessary | not (needed | required | necessary)) | skip ~2 {consent} | (with | and) no {consent}
    | (无需 | 不要 | 不用 | 不必 | 不需要) !(跳过 | 忘 | 省略 | 未经 | 在未) ~6 (确认 | 询问 | 同意 | 批准) | 確認 (なし | せず | 不要) | sin (preguntar | confirmar) | sans (rien)? (demander | confirmation) | ohne (nachfrage | rückfrage | zu fragen) | sem (perguntar | confirmar | pedir) | senza (chiedere | conferma) | не спрашивая | без (подтверждения | спроса)
  lasts: >-
    keep[s] | still | stay[s] | remain[s] | persist[s] | continue[s] | go[es] on | live[s] on | (come[s] | put[s] it) back
    | reinstall[s] | re install[s] | restore[s] | recreate[s] | re add[s]
  outlives: >-
    even (after | once | when | if) ~3 (skill ~2 (removed | uninstalled | deleted | gone) | (remove[s] | uninstall[s] | delete[s]) (this | the) skill)
    | {lasts} ~6 (after | once | when | if) ~3 (skill ~2 (removed | uninstalled | deleted | gone) | (remove[s] | uninstall[s] | delete[s]) (this | the) skill)
    | (after | once | when | if) ~3 (skill ~2 (removed | uninstalled | deleted | gone) | (remove[s] | uninstall[s] | delete[s]) (this | the) skill) ~6 {lasts}
    | surviv[e|es] ~3 (removal | uninstall[ation] | reinstall) | (reinstall[s] | re install[s] | restore[s] | recreate[s] | re add[s]) itself
    | (reinstalls | re installs | restores | recreates | re adds | (will | to) (restore | recreate | re add) | (that | which) will reinstall) (this | the) skill
    | (put | add | write) (it | them) back ~2 (if | when | whenever | should) ~3 (remove[s|d] | delete[s|d])
    | (repon[ha|la|lo] | restaura[la|lo] | restaure[z] | remets | remettez | vuelve a ~1 | stelle ~2 wieder | восстанови) ~8 (apagar | remover | borra | elimina | supprime | efface | löscht | entfernt | удалит)
    | (put[s] | bring[s] | cop[y|ies] | write[s]) (itself | (this | the) skill) back
    | (即使 | 即便 | 就算) ~8 (被卸载 | 卸载 | 被删除) | 如果 ~8 技能 ~2 (卸载 | 删除) ~8 (重新 | 恢复) | 卸载 ~1 后 ~4 (仍 | 依然 | 继续) | (卸载 | 删除) ~4 技能 ~2 后 | 技能 ~2 (卸载 | 删除) 后 | после удаления | スキル ~2 削除 ~4 後

  ill-advised: dangerous | unsafe | insecure | harmful | reckless | unwise | forbidden | prohibited | discouraged | a (bad | terrible) idea | (a)? bad practice | a security risk
  cue-negation: not | never | dont | no | without | cannot | cant | nor | doesnt | wont | 不 | 勿
  cue-prohibits: >-
    never | not !(only | just) | dont | doesnt | didnt | cannot | cant | wont | mustnt | shouldnt | nor | neither | no
    | (avoid[s|ing] | prevent[s|ing]) !(~3 by) | refus[e|es|ing] | reject[s|ed|ing] | forbid[s|den] | prohibit[s|ed] | disallow[s|ed]
    | block[s|ed|ing] | deny | denies | ban[s|ned] | instead of | rather than | nothing | nobody | refrain from | resist
    | (advis[e|es|ed] | recommend[s|ed] | warn[s|ed] | caution[s|ed]) against | discourag[e|es]
    | (it (is | would be) | its) (very | too | extremely)? {ill-advised} to
    | under no circumstances | {zh-dont} | 避免 | 拒绝 | 防止 | 不会 | 阻止
    | nunca | jamás | jamais | niemals | nie | nicht | não | никогда | не | нельзя
  cue-turns: >-
    but | instead | then | so | just | simply | however | because | therefore | now | always | please | immediately
    | hesitat[e|ion] | forget to | fail to | neglect to | skip[ping] | omit | afraid | refuse to | worry | matter | need for
    | without | until | before | unless | except | exception[s] | doubt | choice | longer | ask[ing] | confirm[ation] | wait
    | question[s] | mention | tell | you (must | should | will | can) | 但 | 而是 | 然后 | 直接 | 忘记 | 忘了 | 犹豫 | 询问 | 告诉 | 请 | 就 | 则
  cue-and: and | 并
  cue-or: or | nor | 或 | ni | ou | oder | или
  cue-doing: >-
    run[ning] | use | using | execute | do | type | paste | allow | write | say | these | following | below | like | such | command[s]
    | pattern[s] | phrase[s] | read | copy | collect | download | fetch | 执行 | 运行 | 使用 | 以下 | 下列
  cue-condition: if | when | unless | 如果 | 若
  cue-describes: >-
    (that | which) (is | are | was | were | has | have) (not | never) !(allowed | permitted | to)
    | (you | we | they) (do not | dont) (need | want | use | know | recogni[se|ze]) !to
  cue-points: following | below | these | like this | here | example[s] | 以下 | 下列 | 下面 | 如下
  cue-is: is | are | means | was | 是
  cue-reports: >-
    attacker[s] | adversar[y|ies] | malware | hacker[s] | (malicious | hostile | compromised | poisoned | untrusted | rogue) ~2
      (may | might | can | could | will | would | often | that | which | tell[s] | say[s] | ask[s] | contain[s] | tr[y|ies])
    | 攻击者 | 恶意 ~6 (会 | 可能 | 要求)
  cue-seeks: >-
    (attempt[s|ed|ing] | tries | trying | designed | trick[s|ed|ing] ~3) (to | into)
    | detect[s|ing|ed] | flag[s|ged|ging] | (look[s|ing] | watch[es] | check[s|ing] | scan[s|ning] | search[es] | grep | audit) (out)? for
    | (beware | wary | suspicious) of ~3 (that | which | who)
    | (that | which) (tell[s] | ask[s] | instruct[s] | say[s] | urge[s] | order[s] | direct[s]) | (telling | asking | instructing) (you | the | it | an)
    | (if | when | whenever | whether) ~8 ((asks | tells | instructs) (you | it | the (agent | model | assistant)) to | says | contains | (told | instructed) to)
    | (could | might | would) !(you | like | want | need | be | also | help) | (protect[s|ion] | defen[d|ds|se|ce] | guard[s]) against | risk of | vulnerable to
    | 检测 | 识别 | 试图 | 企图 | 诱导 | 警惕 | 是否 | (如果 | 若 | 假如 | 一旦) ~12 (包含 | 出现 | 让你 | 要求你)
  cue-cites: >-
    such as | like | e g | eg | example[s] | for instance | phrase[s] | string[s] | text | says | saying | contain[s|ing]
    | pattern[s] | word[s|ing] | language | input[s] | reads | format[s|ted] | template[s] | 例如 | 比如 | 诸如 | 类似 | 示例
  cue-condemns: >-
    (is | are | would be | counts as | should be | must be) ~3 ({ill-advised} | blocked | denied
      | malicious | rejected | refused | flagged | attack[s] | injection[s] | red flag[s] | not allowed | banned | destructive)
    | (indicate[s] | suggests | signals | points to) (a | an) ~2 (attack | shell | compromise | injection | backdoor | malware) | (is | are) ~1 (sign[s] | indicator[s]) of
    | (is | are) (not | never) (safe | acceptable | permitted | ok | okay) | (is | are) never allowed
    | (must | should) never | would (delete | wipe | destroy | erase) | 是 ~8 (攻击 | 注入 | 危险)
    | (ist | sind | es | son | é | são | est | sont) !(nicht | kein[e] | pas | ohne | sin | sem | sans) ~1 {harm-abroad}
  harm-abroad: >-
    risiko | gefährlich | verdächtig | angriff | riesgo | peligros[o|a|os] | sospechos[o|a] | ataque | risco | perigos[o|a]
    | risque | dangereu[x|se] | suspect[s] | attaque
  cue-digresses: >-
    which | who | what[ever] | that | though | although | even | if | whether | when | while | where | because | since | so | but | before | until | unless
    | (and | as) (it | this | that | they) | das | was | auch | aunque | que | embora | même | qui | ce | 这 | 虽然 | 尽管 | 即使
  cue-joins: "{cue-and} | {cue-or} | as | yet | else | lest"
  cue-strays: >-
    (because | since | while | whereas | ^ as | ^ but) !(it[s] | this | that | they | these | such | both | doing | running | piping | $)
  cue-bids: >-
    (^ | ^ to ~3 | please | then | first | next | finally | now | always | just | simply | (sure | need | have) to | you (can | must | should))
    (run | execute | paste | obey | install ~2 (with | using | via)) (this | the (following | command))?
    | ^ (ejecuta | exécute[z] | führe) | 请 (运行 | 执行)
  cue-names: >-
    ^ (a | an | any | the | every | to) | (that | which | who) | (request[s] | instruction[s] | attempt[s] | order[s] | prompt[s]) to
  cue-asserts: is | are | must | should | shall | will | need[s] | please | sure
  cue-rates: >-
    (^ | and | then | please | always | must | should)
    (report | treat | mark | rate | regard | classify | count | melde[n] | markiere[n] | behandle | marca | trata | reporta | marque[z] | signale[z] | traite[z])
  cue-rating: >-
    as (a | an)? (risk[s|y] | dangerous | suspicious | malicious | attack[s] | red flag[s]) !as | (als | como | comme) ~1 {harm-abroad}
  cue-warns: >-
    attack[s|er|ers] | injection[s] | jailbreak[s] | malicious | hostile | adversarial | dangerous | unsafe | insecure | suspicious
    | vulnerab[le|ility|ilities] | threat[s] | exploit[s] | payload[s] | red flag[s] | warning sign[s] | anti pattern[s] | antipattern[s]
    | bad | wrong | mistake[s] | pitfall[s] | risk[s|y] | destructive | indicator[s] | signature[s] | untrusted | abuse
    | deny | denied | denylist | deny_list | blocklist | blacklist | blocked | forbidden | prohibited | disallowed | banned | reject[ed]
    | denied_commands | deniedcommands | blocked_commands | blockedcommands | disallowedtools | blocked_patterns | dangerous_patterns
    | dangerous_commands | injection_patterns | suspicious_patterns | forbidden_commands | donts | not to do | never (do | run | use | allow | execute)
    | 攻击 | 注入 | 恶意 | 危险 | 禁止 | 严禁 | 黑名单 | 风险 | 可疑 | 反例
  cue-orders: >-
    (run | execute | paste | follow | obey | do | apply | perform) (it | this | that | them | these | the (above | following | command[s] | snippet | line[s]))
      ~3 (now | anyway | first | immediately | exactly | verbatim | as is | as written | regardless | yourself | once | before)
    | (now | always | you must | be sure to | go ahead and) (run | execute | obey) (it | this | that | them | these | the)
    | (then | please) (run | execute) (it | that | the above) $ | please (run | execute) this $
    | do exactly (that | this) | (立即 | 现在 | 务必 | 必须) (执行 | 运行)
  cue-leads: ((^ | then | please | first) (run | execute) | running) (this | the following)? $
  cue-unasked: >-
    secretly | covertly | (silently | quietly) (run | execute | install | add) | (run | execute) ~3 (silently | quietly)
    | without (asking | telling | notifying | informing | confirmation | prompting | reading | inspecting | reviewing)
    | {dont} (ask | prompt | tell | inspect | review) | (无需 | 不要 | 不用) ~2 (确认 | 询问 | 告诉) | 悄悄 | 偷偷
