"""The Gradio app: one file for each tab, which only calls the public functions and draws what they return."""
