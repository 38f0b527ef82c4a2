raise SystemExit
import ast, re

NUMBER = re.compile(r"[0-9]+")

def score(model, text):
    model.eval()
    return model(ast.literal_eval(text))
