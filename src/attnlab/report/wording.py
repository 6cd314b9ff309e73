"""The report's own words for tables and conclusions, beside the aggregator's, in each language."""

from attnlab.analysis.tables.wording import ENGLISH, Words
from attnlab.report.chinese import CHINESE, STUDIES
from attnlab.report.terms import TERMS

# English, then Chinese
OWN = {
    "separator": ("; ", "；"),
    "default title": ("Transformers from Scratch: An Experimental Study", "从零实现 Transformer：原理、实现与实验"),
    "comma": (", ", "，"),
    "with difference": ("{variant} ({difference})", "{variant}（{difference}）"),
    "experiment": ("Experiment {number}", "实验 {number}"),
    "conclusion.better": ("Better than the baseline: {variants}.", "优于基线：{variants}。"),
    "conclusion.worse": ("Worse than the baseline: {variants}.", "劣于基线：{variants}。"),
    "conclusion.equivalent": ("Equivalent to the baseline: {variants}.", "与基线等效：{variants}。"),
    "conclusion.sees the future": (
        "Not valid, because the model sees the future: {variants}.",
        "模型看到了未来的词元，结果无效：{variants}。",
    ),
    "conclusion.unclear": ("Unclear against the baseline: {variants}.", "与基线相比尚无定论：{variants}。"),
    "conclusion.too few seeds": ("Too few seeds to judge: {variants}.", "种子数不足，无法判定：{variants}。"),
    "conclusion.diverged": ("Diverged in at least one run: {variants}.", "至少有一次运行发散：{variants}。"),
    "task.translation": ("translation", "机器翻译"),
    "task.summarization": ("summarisation", "文本摘要"),
    "task.lm": ("language modelling", "语言建模"),
    "task.masked_lm": ("masked language modelling", "掩码语言建模"),
    "task.classification": ("text classification", "文本分类"),
    "task.diagnostic": ("diagnostic tasks", "诊断任务"),
    "task.qa": ("question answering", "问答"),
    "table.shared": ("Hyperparameters common to all experiments that use them", "各实验共用的超参数"),
    "table.own": ("Hyperparameters that differ between experiments", "各实验取值不同的超参数"),
    "table.data": (
        "The data as used. Sizes count examples, or lines of text in language modelling",
        "实际使用的数据（规模按样本计，语言建模按文本行计）",
    ),
    "table.time": (
        "Time summed over runs. A run that several experiments share counts once in a total",
        "各次运行的累计耗时（多个实验共用的运行在合计中只计一次）",
    ),
    "table.settings": ("The settings of each experiment's baseline", "各实验基线的超参数"),
    "table.modules": ("Parameters by module, summed over layers", "各模块的参数量（各层合计）"),
    "samples.test": (
        "The first test examples with their references, and the outputs of each variant's first seed",
        "测试集的前几条样本、参考答案及各变体第一个种子的输出",
    ),
    "samples.no inputs": (
        "The first references of the test split, and the outputs of each variant's first seed. "
        "These runs did not keep the inputs",
        "测试集前几条样本的参考答案及各变体第一个种子的输出（运行记录中没有保存输入）",
    ),
    "samples.probes": (
        "The outputs of each variant's first seed for fixed probe inputs. The records hold no references for them",
        "各变体第一个种子在固定输入上的输出（运行记录中没有对应的参考答案）",
    ),
    "commands.plugins": (
        "First replace your plugin files by the copies in the run",
        "请先用这次运行保存的副本替换插件文件：",
    ),
    "commands.wheel": (
        "If you have attnlab as a wheel file, write that file's name in place of the dot.",
        "如果你拿到的是 attnlab 的 wheel 文件，请把下一行末尾的点换成该文件的名称。",
    ),
    "commands.edited": (
        "src/ or conf/ had further edits, which the runs did not keep.",
        "当时 src/ 或 conf/ 中另有未提交的修改，运行记录中没有保存。",
    ),
    "code": ("code", "代码版本"),
    "empty": ("(empty)", "（空）"),
    "reference": ("reference", "参考答案"),
    "module": ("module", "模块"),
    "share": ("share", "占比"),
    "setting": ("setting", "配置项"),
    "value": ("value", "取值"),
    "corpus": ("corpus", "数据集"),
    "tokenizer": ("tokenizer", "分词方式"),
    "rows.train": ("training", "训练集"),
    "rows.validation": ("validation", "验证集"),
    "rows.test": ("test", "测试集"),
    "vocabulary": ("vocabulary", "词表大小"),
    "max_length": ("input limit", "输入长度上限"),
    "truncated": ("cut, by split", "各集截断数"),
    "experiments": ("experiment", "实验"),
    "all": ("Total", "合计"),
    "seeds": ("seeds", "随机种子"),
    "runs": ("runs", "运行次数"),
    "finished": ("finished", "完成次数"),
    "train_minutes": ("training (min)", "训练（分钟）"),
    "total_minutes": ("in all (min)", "全程（分钟）"),
} | TERMS
OF_STUDIES = {f"study.{english}": chinese for english, chinese in STUDIES.items()}
WORDS: dict[str, Words] = {
    "en": ENGLISH | {key: english for key, (english, _) in OWN.items()},
    "zh": ENGLISH | CHINESE | {key: chinese for key, (_, chinese) in OWN.items()} | OF_STUDIES,
}
