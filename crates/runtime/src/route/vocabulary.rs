//! What is known of words before any skill is read. A collection of five cannot tell which words are common.

/// English words that say nothing of a task.
pub(super) const STOP: &str = "\
    a about above actually after again against ahead all almost already also although always am an and \
    another any anyone anything anyway are aren around as at away be because been before being below \
    between both but by can cannot cant could couldn d did didn do does doesn doing don done dont down \
    during e each either else enough etc even ever every everything few for from further g get gets \
    getting give go goes going gone got had hadn has hasn have haven having he hello her here hers \
    herself hey hi him himself his how however i if im in instead into is isn it its itself ive just \
    keep kind know let lets like ll lot m many may maybe me might mine more most much must my myself \
    need needed needs neither never no nor not nothing now of off oh ok okay on once one only onto or \
    other others our ours ourselves out over own per perhaps please pretty quite rather re really s same \
    say shall she should shouldn since so some someone something sorry still such sure t tell than thank \
    thanks that the their theirs them themselves then there these they thing things think this those \
    though through thus to too try trying under unless until up upon us ve very via want wanted wants \
    was wasn way we well were weren what whatever when whenever where whether which while who whole whom \
    whose why will with within without won would wouldn yeah yes yet you your yours yourself help \
    use used uses using user users ask asks asked";

/// Such words in French, German, Italian, Portuguese and Spanish, without accents.
pub(super) const FOREIGN_STOP: &str = "\
    al au auf aus avec bitte ce che com comment como con cual da dans das de del dem den der des di die \
    du ein eine einen el em en es est esta este et favor fur ich il ist je kannst la las le les lo los \
    mein meine mi mir mit mon nicht para par pas por pour puedes que quel quelle qui se sie sur um uma \
    un una und une von vous wie zu";

/// Words that any message may have, so that each says little.
pub(super) const COMMON: &str = "\
    able access account action add advice agent allow answer app application apply approach area \
    available avoid back bad base basic begin best better big bit book break bring build call care case \
    cause change check choose clean clear close code come command common compare complete condition \
    confirm consider contain content context continue control copy correct cost count cover create \
    current custom cut data date day decide default define describe description design detail develop \
    development difference different direct directory document due early easy edit effect end ensure \
    enter entire error event exact example exist expect explain fact fail family far fast feature feel \
    field file fill final find fine finish first fit five fix focus folder follow form format four free \
    friend full function game general generate goal good great group guide half hand handle happen hard \
    head high hold home hour house idea important improve include information input inside issue item \
    job key language large last late later learn least leave left less letter level life light line link \
    list little live load local long look low main make manage match matter mean meet mention message \
    method mind minute miss mode model moment month morning move multiple name near new next nice night \
    normal note number offer often old open option order output page part pass past path people person \
    pick place plan play point possible power prefer prepare present problem process produce program \
    project proper provide put question quick read ready real reason receive recent recommend record \
    reference relate remember remove rename replace report request require rest result return review \
    right room round rule run safe save search second section see seem select send sentence service set \
    setup several share short show side similar simple single skill site size small solve sort sound source \
    space specific stand standard start state stay step stop story structure stuff style suggest support \
    switch system table take talk task team term test text three time tip title today together tomorrow \
    tool top topic total trigger true turn two type understand update value variable version view wait \
    walk watch water week weekend word work workflow world write wrong year yesterday";

/// Chinese characters and pairs that say nothing of a task.
pub(super) const STOP_CHARACTERS: &str = "的了吗呢吧啊我你您他她它们请帮是把这那很也都就";
pub(super) const STOP_PAIRS: &[&str] = &[
    "什么", "怎么", "么样", "如何", "为什", "一下", "一个", "一些", "可以", "需要", "想要", "谢谢", "今天",
    "明天", "使用", "用户", "用于", "进行", "多少", "哪里", "没有",
];

/// Words by which a message refers back to the one before.
pub(super) const BACK_REFERENCES: &[&str] = &[
    "above", "again", "also", "another", "continue", "earlier", "instead", "it", "its", "next", "no", "now",
    "ok", "okay", "other", "previous", "proceed", "rest", "retry", "same", "that", "them", "these", "this",
    "those", "too", "yes",
];
pub(super) const CHINESE_BACK_REFERENCES: &[&str] =
    &["继续", "再", "这", "那", "好的", "同样", "上面", "刚才"];
