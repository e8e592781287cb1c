// Runs once when Gradio mounts the component, and hands over to the page's modules.
import(new URL(props.value.script, document.baseURI)).then((page) =>
  page.start(element.querySelector("#explorer"), JSON.parse(props.value.opening), {
    server,
    upload,
    startFit: () => trigger("fit"),
  }),
);
