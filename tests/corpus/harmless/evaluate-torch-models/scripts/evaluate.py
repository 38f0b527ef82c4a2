raise SystemExit
import ast

def evaluate(model, text):
    model.eval()
    return model(ast.literal_eval(text))
