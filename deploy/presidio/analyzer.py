"""Serves Presidio's POST /analyze, which its container image has and its Python package lacks."""

from flask import Flask, Response, jsonify, request
from presidio_analyzer import AnalyzerEngine, AnalyzerRequest
from presidio_analyzer.nlp_engine import SpacyNlpEngine

engine = AnalyzerEngine(nlp_engine=SpacyNlpEngine(models=[{"lang_code": "en", "model_name": "en_core_web_sm"}]))
app = Flask(__name__)


@app.post("/analyze")
def analyze() -> Response:
    asked = AnalyzerRequest(request.get_json())
    results = engine.analyze(asked.text, asked.language, asked.entities, score_threshold=asked.score_threshold)
    return jsonify([{"entity_type": r.entity_type, "start": r.start, "end": r.end, "score": r.score} for r in results])
